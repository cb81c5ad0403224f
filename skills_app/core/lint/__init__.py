"""Advice on a definition. It never blocks a save."""
