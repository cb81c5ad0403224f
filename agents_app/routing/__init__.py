"""Choosing the skills that suit a message: the index, the ranker's process, and the selection."""
