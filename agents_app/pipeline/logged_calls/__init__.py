"""Calls that are already in the log: recognising, reading and resuming them, and what is learned about them later."""
