"""Choosing, from all that a caller may use, the few skills that suit a message."""

from agents_app.routing.selection.choice import Selection, rank_tools, select, select_from

__all__ = ["Selection", "rank_tools", "select", "select_from"]
