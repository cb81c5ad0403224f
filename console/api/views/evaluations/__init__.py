"""Test cases, evaluations and improved descriptions."""
