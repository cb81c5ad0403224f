"""Judging a release: the gate before it, and the guard, the ramp and the comparison during it."""
