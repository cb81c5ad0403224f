"""Calls that take a while: their progress and questions, cancelling them, and running them in the background.

A web worker puts a background call in `queue.py`, and `runner.py` takes it from there.
"""
