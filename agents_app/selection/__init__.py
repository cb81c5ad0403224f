"""Choosing, from all that a caller may use, the few skills that suit a message."""

from agents_app.selection.choice import Selection, rank_among, select, select_among

__all__ = ["Selection", "rank_among", "select", "select_among"]
