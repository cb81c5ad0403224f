"""Replays: a skill's recent calls, tried on a new version before anyone gets it. Start reading at `comparing.py`."""
