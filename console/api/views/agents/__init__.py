"""Agents, and trying what they are served: routing and the playground."""
