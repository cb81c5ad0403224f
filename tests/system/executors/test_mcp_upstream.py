"""The `mcp` executor, against a server built on the official SDK."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import JSONResponse, Response

from skills_app.core.calls.vocabulary import Caller, CallError
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import parse_definition
from skills_app.executors.base import Delivery, Failure, Hooks, Job
from skills_app.executors.mcp import sessions
from skills_app.executors.mcp.executor import list_tools
from skills_app.executors.registry import Executors
from tests.harness.waiting import wait_until


class Upstream:
    """`old` refuses the current revision, as an older server does. `faults` answer the next calls instead of it.

    A fault is an HTTP status, or a status and a JSON-RPC outcome. A session in `forgotten` gets 400 for everything.
    """

    def __init__(self, old):
        self.old, self.faults, self.calls = old, [], 0
        self.forgotten, self.handshakes, self.ended, self.request_ids = set(), 0, [], []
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

        @server.tool(structured_output=False)
        def session(ctx: Context) -> str:
            return "session " + ctx.request_context.request.headers.get("mcp-session-id", "")

        self.app = server.streamable_http_app()
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/mcp"

    async def __call__(self, scope, receive, send):
        session = dict(scope.get("headers", [])).get(b"mcp-session-id", b"").decode()
        self.ended += [session] * (scope.get("method") == "DELETE")
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        if self.old and (b"mcp-protocol-version", b"2026-07-28") in scope["headers"]:
            error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": "Missing session ID"}}
            return await JSONResponse(error, 400)(scope, receive, send)
        unread = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())
        sent = json.loads(b"".join(message["body"] for message in unread))
        is_call = sent.get("method") == "tools/call"
        self.handshakes += sent.get("method") in ("initialize", "server/discover")
        self.calls += is_call
        self.request_ids += [sent["id"]] if is_call else []

        async def replay():
            return unread.pop(0) if unread else await receive()

        app, fault = self.app, self.faults.pop(0) if is_call and self.faults else None
        if session in self.forgotten:
            fault = 400, {"error": {"code": -32000, "message": "Bad Request: No valid ID provided"}}
        if isinstance(fault, int):
            app = Response("No valid session", fault)
        elif fault:
            app = JSONResponse({"jsonrpc": "2.0", "id": sent.get("id")} | fault[1], fault[0])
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


only_old = pytest.mark.parametrize("upstream", ["old"], indirect=True)


@pytest.fixture
def worker(upstream):
    """The executors of one web worker. `worker.run` gives an action's result or its failure."""

    class Worker:
        def run(self, tool, caller=Caller("agent"), delivery=None, **settings):  # noqa: B008
            executor = {"type": "mcp", "connection": "up", "tool": tool}
            definition = parse_definition({"name": "skill", "description": "d", "executor": executor})
            connections = {"up": UnsealedConnection(name="up", kind="mcp", url=upstream.url, **settings)}
            try:
                job = Job("call", definition, {}, caller, connections, delivery=delivery or Delivery())
                return runner.run(executors.run(job)).value
            except Failure as failure:
                return failure

        def session(self, *caller, **settings):
            return self.run("session", Caller(*caller), **settings).removeprefix("session ")

        def until(self, condition):
            runner.run(asyncio.to_thread(wait_until, condition))

    with asyncio.Runner() as runner:
        executors = Executors(None)
        yield Worker()
        runner.run(executors.close())


@only_old
def test_a_lost_session_is_replaced(worker, upstream):
    first = worker.session("agent")
    upstream.faults.append(404)
    second = worker.session("agent")
    upstream.forgotten.add(second)
    assert len({first, second, worker.session("agent")}) == 3


@pytest.mark.parametrize("fault", [400, (400, {"error": {"code": -32000, "message": "the yoga session is full"}})])
def test_a_refusal_that_speaks_of_a_session_is_not_a_lost_session(call, upstream, fault):
    upstream.faults.append(fault)
    answer = call("add", a=1, b=2)
    assert (answer["status"], upstream.calls) == ("failed", 1)
    assert fault == 400 or "yoga session" in answer["error"]["message"]


@only_old
def test_each_agent_and_user_has_a_session(worker):
    callers = [("a", "ann"), ("a", "bob"), ("b", "ann"), ("a", "", "talk 1"), ("a", "", "talk 2")]
    sessions = [worker.session(*caller) for caller in callers]
    assert len(set(sessions)) == 5
    assert worker.session("a", "ann", "another talk") == sessions[0]
    assert worker.run("session", Caller("a", "ann", sign_in=1)).removeprefix("session ") not in sessions
    assert len({worker.session(*caller, shared_session=True) for caller in callers}) == 1


@pytest.mark.parametrize("upstream", ["current"], indirect=True)
def test_a_server_without_sessions_is_greeted_once(worker, upstream):
    assert [worker.session("agent", user) for user in ("ann", "bob")] == ["", ""]
    assert upstream.handshakes == 1


@only_old
def test_sessions_are_capped_and_expire(worker, upstream, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_SESSIONS", 2)
    ann, bob, _, _ = (worker.session("agent", user) for user in ("ann", "bob", "ann", "cy"))
    worker.until(lambda: upstream.ended == [bob])
    monkeypatch.setattr("skills_app.executors.mcp.session.IDLE_S", 0)
    assert worker.session("agent", "ann") == ann
    worker.until(lambda: upstream.ended == [bob, ann])
    assert worker.session("agent", "ann") != ann


def test_access_is_checked_again_after_a_handshake_and_only_then(worker, upstream):
    async def switched_off():
        raise Failure(CallError("SKILL_UNAVAILABLE", "Off."))

    refused, prompt = Delivery(switched_off), Delivery()
    assert worker.run("session", delivery=refused).error.code == "SKILL_UNAVAILABLE"
    assert (refused.sent, upstream.calls) == (False, 0)
    worker.run("session", delivery=prompt)
    assert (prompt.sent, upstream.calls) == (True, 1)


@only_old
def test_a_session_follows_its_user_across_web_workers(api, agent, make_skill, upstream):
    executor = {"type": "mcp", "connection": api.make_connection(upstream.url, "mcp"), "tool": "session"}
    name = make_skill(executor=executor, confirmation_policy="never", timeout_s=60)

    def sessions_of(user):
        """Each request has a connection of its own, so both workers get some."""
        body, close = {"skill": name, "user": user}, {"Connection": "close"}
        with ThreadPoolExecutor(8) as threads:
            answers = threads.map(lambda _: agent.post("/calls", json=body, headers=close).json(), range(24))
            return {answer["result"] for answer in answers}

    [ann], [bob] = sessions_of("ann"), sessions_of("bob")
    assert sessions_of("ann") == {ann} != {bob} != {None}


@only_old
def test_workers_share_a_session_and_the_last_to_use_it_ends_it(upstream, monkeypatch):
    memos = {}

    async def update_memo(topic, change):
        memos[topic] = change(memos.get(topic))
        return memos[topic]

    async def session(worker):
        executor = {"type": "mcp", "connection": "up", "tool": "session"}
        definition = parse_definition({"name": "skill", "description": "d", "executor": executor})
        connections = {"up": UnsealedConnection(name="up", kind="mcp", url=upstream.url)}
        output = await worker.run(Job("call", definition, {}, Caller("agent", "ann"), connections))
        return output.value.removeprefix("session ")

    async def scenario():
        first, second, third = (Executors(None, Hooks(update_memo)) for _ in range(3))
        [shared] = set(await asyncio.gather(*map(session, [first, second] * 4)))
        await first.close()
        assert await session(third) == shared and shared not in upstream.ended
        assert len(upstream.request_ids) == len(set(upstream.request_ids))
        upstream.forgotten.add(shared)
        replacement = await session(third)
        monkeypatch.setattr("skills_app.executors.mcp.session.IDLE_S", 0)
        assert await session(second) == replacement != shared
        await asyncio.to_thread(wait_until, lambda: replacement in upstream.ended)
        await asyncio.gather(second.close(), third.close())

    asyncio.run(scenario())


PAGE = {"mode": "url", "message": "Sign in first", "url": "https://example.com/sign-in", "elicitationId": "1"}
FORM = {"message": "Which account?", "requestedSchema": {"type": "object", "properties": {}}}


def needs(method, params):
    return {"result": {"resultType": "input_required", "inputRequests": {"a": {"method": method, "params": params}}}}


@pytest.mark.parametrize("upstream", ["current"], indirect=True)
def test_a_tool_that_needs_something_first_has_not_run(worker, upstream):
    for outcome, status, words, url in [
        ({"error": {"code": -32042, "message": "m", "data": {"elicitations": [PAGE]}}}, "needs_input", "Sign in", True),
        (needs("elicitation/create", PAGE), "needs_input", "Sign in first", True),
        (needs("elicitation/create", PAGE | {"url": "javascript:1"}), "needs_input", "Sign in first", False),
        (needs("elicitation/create", FORM), "needs_input", "Which account?", False),
        (needs("roots/list", {}), "failed", "roots/list", False),
        ({"error": {"code": -32021, "message": "Sampling is needed"}}, "failed", "Sampling is needed", False),
    ]:
        upstream.faults, upstream.calls = [(200, outcome)], 0
        failure = worker.run("session")
        assert (failure.status, failure.uncertain, failure.fault, upstream.calls) == (status, False, False, 1)
        assert (words in failure.error.message, failure.error.url) == (True, PAGE["url"] * url)


def test_tools_are_listed_as_on_the_wire(upstream):
    tools = asyncio.run(list_tools(UnsealedConnection(name="up", kind="mcp", url=upstream.url)))
    assert [tool["name"] for tool in tools] == ["add", "whoami", "refuse", "session"]
    assert tools[0]["inputSchema"]["required"] == ["a", "b"]


def test_a_server_that_is_away_has_certainly_run_nothing():
    with socket.socket() as closed, pytest.raises(Failure, match="Could not connect") as failure:
        closed.bind(("127.0.0.1", 0))
        asyncio.run(
            list_tools(UnsealedConnection(name="up", kind="mcp", url=f"http://127.0.0.1:{closed.getsockname()[1]}"))
        )
    assert not failure.value.uncertain
