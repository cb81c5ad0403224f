"""Figures about calls, and how sure they are."""
