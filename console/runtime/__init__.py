"""The runtime API and MCP: parse, call agents_app, render."""
