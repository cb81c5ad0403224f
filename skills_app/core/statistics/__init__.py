"""Figures about calls, and their confidence intervals."""
