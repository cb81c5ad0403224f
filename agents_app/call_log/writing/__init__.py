"""Writing the log on the path of every call. Start at `writer`."""
