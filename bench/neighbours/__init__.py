"""Requests with which one agent could hold up the others."""

from bench.neighbours import checks, payloads, processes  # noqa: F401  (They fill `CASES`.)
from bench.neighbours.measuring import CASES, HEADING, row

__all__ = ["CASES", "HEADING", "row"]
