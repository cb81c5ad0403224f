"""Removing calls from the log: old ones every hour, and one end user's on request."""
