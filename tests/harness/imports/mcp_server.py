"""An MCP server on the official SDK, whose tools a test can change."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server import MCPServer
from mcp_types import ToolAnnotations

from tests.harness.waiting import wait_until

READ_ONLY = ToolAnnotations(read_only_hint=True)


@contextmanager
def mcp_server(older_transport=False):
    server = MCPServer("upstream", log_level="ERROR")
    listener = socket.create_server(("127.0.0.1", 0))
    server.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    app = server.sse_app(sse_path="/mcp") if older_transport else server.streamable_http_app()
    web = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0))
    thread = threading.Thread(target=web.run, args=[[listener]], daemon=True)
    thread.start()
    wait_until(lambda: web.started)

    def stop():
        web.should_exit = True
        thread.join(10)

    server.stop = stop
    try:
        yield server
    finally:
        stop()


def add(a: int, b: int) -> dict[str, int]:
    """Adds two numbers."""
    return {"sum": a + b}


def close_issue(number: int) -> str:
    """Closes an issue."""
    return f"closed {number}"
