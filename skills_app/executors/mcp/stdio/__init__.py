"""MCP servers that run as a command on this machine. Start reading at `keeper.py`."""
