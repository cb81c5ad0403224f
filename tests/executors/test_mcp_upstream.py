"""The `mcp` executor, against a server built on the official SDK."""

import asyncio
import json
import socket
import threading

import pytest
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import JSONResponse, Response

from skills_app.core.endpoint import Endpoint
from skills_app.executors.base import Failure
from skills_app.executors.mcp import list_tools
from tests.harness.waiting import wait_until


class Upstream:
    """`old` refuses the current revision, as an older server does. `faults` answer the next calls instead of it."""

    def __init__(self, old):
        self.old, self.faults, self.calls = old, [], 0
        server = MCPServer("upstream", log_level="ERROR")

        @server.tool()
        def add(a: int, b: int) -> dict[str, int]:
            return {"sum": a + b}

        @server.tool(structured_output=False)
        def whoami(ctx: Context) -> str:
            return json.dumps({"tenant": ctx.request_context.request.headers["accept-language"]})

        @server.tool()
        def refuse() -> str:
            raise ToolError("no such issue")

        self.app = server.streamable_http_app()
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/mcp"

    async def __call__(self, scope, receive, send):
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if self.old and (b"mcp-protocol-version", b"2026-07-28") in scope["headers"]:
            error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "Missing session ID"}}
            return await JSONResponse(error, 400)(scope, receive, send)
        unread = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())
        is_call = b"tools/call" in b"".join(message["body"] for message in unread)
        self.calls += is_call

        async def replay():
            return unread.pop(0) if unread else await receive()

        app = Response("No valid session", self.faults.pop(0)) if is_call and self.faults else self.app
        return await app(scope, replay, send)


@pytest.fixture(params=["current", "old"])
def upstream(request):
    upstream = Upstream(request.param == "old")
    config = uvicorn.Config(upstream, interface="asgi3", log_level="critical", timeout_graceful_shutdown=0)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[upstream.socket]], daemon=True)
    thread.start()
    wait_until(lambda: server.started)
    yield upstream
    server.should_exit = True
    thread.join(10)


@pytest.fixture
def call(api, agent, make_skill, upstream):
    connection = api.make_connection(upstream.url, "mcp", headers={"Accept-Language": "zh"})

    def run(tool, read_only=False, **arguments):
        executor = {"type": "mcp", "connection": connection, "tool": tool, "read_only": read_only}
        parameters = {"type": "object", "additionalProperties": True}
        skill = make_skill(executor=executor, parameters=parameters, confirmation_policy="never", timeout_s=60)
        return agent.call(skill, arguments)

    return run


def test_results_and_tool_errors(call):
    assert call("add", a=1, b=2)["result"] == {"sum": 3}
    assert call("whoami")["result"] == {"tenant": "zh"}
    refused = call("refuse")
    assert (refused["status"], refused["error"]["code"]) == ("failed", "DOWNSTREAM_ERROR")
    assert "no such issue" in refused["error"]["message"]


@pytest.mark.parametrize(
    ("fault", "read_only", "status", "sent"),
    [(502, True, "ok", 2), (502, False, "unknown", 1), (401, False, "failed", 1)],
)
def test_only_a_query_is_retried(call, upstream, fault, read_only, status, sent):
    upstream.faults.append(fault)
    assert (call("add", read_only, a=1, b=2)["status"], upstream.calls) == (status, sent)
    assert call("add", a=1, b=2)["status"] == "ok"


@pytest.mark.parametrize("upstream", ["old"], indirect=True)
@pytest.mark.parametrize("status", [404, 400])
def test_a_lost_session_is_replaced(call, upstream, status):
    upstream.faults.append(status)
    assert call("add", a=1, b=2)["result"] == {"sum": 3}


def test_tools_are_listed_as_on_the_wire(upstream):
    tools = asyncio.run(list_tools(Endpoint(name="up", kind="mcp", url=upstream.url)))
    assert [tool["name"] for tool in tools] == ["add", "whoami", "refuse"]
    assert tools[0]["inputSchema"]["required"] == ["a", "b"]


def test_a_server_that_is_away_has_certainly_run_nothing():
    with socket.socket() as closed, pytest.raises(Failure, match="Could not connect") as failure:
        closed.bind(("127.0.0.1", 0))
        asyncio.run(list_tools(Endpoint(name="up", kind="mcp", url=f"http://127.0.0.1:{closed.getsockname()[1]}")))
    assert not failure.value.uncertain
