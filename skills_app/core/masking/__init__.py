"""Keeping secrets and sensitive values out of the log."""
