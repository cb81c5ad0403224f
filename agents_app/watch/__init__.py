"""Watching what is served: the day after a publish, and alerts about failing skills and unknown actions."""
