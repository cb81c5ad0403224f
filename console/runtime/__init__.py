"""The runtime API and MCP. Each route parses its request, calls `agents_app`, and renders the answer."""
