"""Backing up a whole store, and restoring it."""
