"""Tools that were defined for something else: tool JSON, and the MCP servers of a desktop client."""
