"""Signing in, to the console or from an MCP client."""
