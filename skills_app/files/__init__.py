"""Reads skills from the files that people already have, and writes them out again."""
