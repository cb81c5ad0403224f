"""The rules of a replay: what the log still knows of a call, and when two versions' answers to it differ."""
