"""Calls that wait for a person: which ones do, what that person sees, and their decision."""
