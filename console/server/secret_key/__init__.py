"""Noticing a wrong secret key at the start, and going on after one is lost."""
