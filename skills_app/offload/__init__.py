"""Runs heavy work away from a web worker's event loop: in a thread, and compiled code in a process."""
