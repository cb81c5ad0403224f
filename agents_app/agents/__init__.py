"""Agents: their keys, settings, limits and temporary skills, and the connections that they use."""
