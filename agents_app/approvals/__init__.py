"""The inbox of calls that wait for an operator, and announcing them. `pipeline/held_calls/` decides them."""
