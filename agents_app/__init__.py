"""Agents, the versions of skills that they are served, and the log of their calls."""
