"""Running a skill as a tool of an upstream MCP server."""
