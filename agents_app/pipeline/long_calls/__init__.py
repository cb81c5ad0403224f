"""Calls that go on in the background. A web worker puts one in `queue.py`, and `runner.py` takes it from there."""
