"""The calls that wait for an operator: their inbox, and announcing them. `pipeline/decisions.py` decides them."""
