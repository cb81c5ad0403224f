"""An MCP server, made with the official SDK, that takes only the tokens which a provider issued for it."""

import asyncio
import socket
import threading

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings


class ProtectedMcp:
    def __init__(self, provider):
        self._provider, self._socket = provider, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/mcp"
        self.tokens, self.expired = [], set()

    async def verify_token(self, token):
        known = await asyncio.to_thread(self._provider.introspect, token)
        if not known["active"] or known.get("aud") != self.url or token in self.expired:
            return None
        self.tokens.append(token)
        return AccessToken(token=token, client_id=known["sub"], scopes=known["scope"].split(), resource=known["aud"])

    def __enter__(self):
        addresses = {"issuer_url": self._provider.url, "resource_server_url": self.url}
        auth = AuthSettings(**addresses, required_scopes=["read"], validate_token_resource=True)
        server = MCPServer("Protected", token_verifier=self, auth=auth)

        @server.tool()
        def whoami() -> dict[str, str]:
            """Says whose account this is."""
            return {"account": get_access_token().client_id}

        self._server = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None))
        self._thread = threading.Thread(target=self._server.run, args=[[self._socket]], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(timeout=10)
