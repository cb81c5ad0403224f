"""Writes to the store, each in one transaction with its audit record."""
