"""Wording that chat still looks for."""

ALREADY_DONE = "Already done: "
