"""Test cases, and evaluating a version on them before it is released."""
