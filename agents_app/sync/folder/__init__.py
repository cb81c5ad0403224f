"""Keeping a store equal to a folder in git: `plan`, `apply` and drift. Start reading at `running.py`."""
