"""People who sign in to an agent from an MCP client. django-oauth-toolkit speaks the protocol."""
