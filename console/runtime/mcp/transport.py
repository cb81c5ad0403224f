"""MCP's Streamable HTTP transport. A request is answered in one of three ways.

A list or call of a form that the SDK has accepted before is answered by `known_forms.py`.
Other well-formed lists, calls and handshakes go straight to the SDK's `serve_one`. That is faster than its
own HTTP layer (docs/figures.md), and lets us send progress, or ask an older client's user, without keeping a session.
Everything else goes through that HTTP layer, the session manager, so that the SDK words the refusals.

The direct way copies a little of what the session manager does, so the SDK is pinned to a minor version.
`test_mcp_transport.py` fails if the ways stop giving the same answers.
"""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import anyio
from mcp.server.connection import Connection
from mcp.server.runner import serve_one
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError, NoBackChannelError
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request, find_duplicated_routing_header
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp_types import DEFAULT_NEGOTIATED_VERSION, INTERNAL_ERROR, INVALID_PARAMS
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agents_app import background
from console.runtime import bodies
from console.runtime.http import json_response, trace_of
from console.runtime.mcp import bulk, elicitation, known_forms, running_call, sign_in_links, tasks, tools
from console.runtime.mcp.running_call import Client, Stream
from console.runtime.mcp.server import Visit, may_speak, server
from console.runtime.streams import event_stream
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Refusal
from skills_app.core.values import jsontext
from skills_app.offload import threads

_SESSION = "mcp-session-id"
_KEEP_ALIVE_S = 15
_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=False)


async def respond(request: Request, caller: Caller, message: dict[str, Any]) -> ASGIApp:
    visit = request.scope["visit"] = Visit(caller, trace=trace_of(request))
    if bodies.is_large(request):
        await bulk.set_aside(message, visit)
    match message:
        case {"jsonrpc": "2.0", "id": str() | int(), "method": "tools/call" | "tools/list" | "initialize"}:
            form = known_forms.form_of(request, message)
            if form and (response := await known_forms.answer(form, visit, message)):
                return response
            if client := _client(request, message):
                visit.client = client
                return await _serve(request, message, visit, form)
        case {"jsonrpc": "2.0", "id": str(reply_to)} if "method" not in message and elicitation.is_reply(reply_to):
            return Response(status_code=202, background=BackgroundTask(running_call.take_reply, message, caller))
    visit.cancellable = True
    return await _through_manager(jsontext.encode(message))


def _client(request: Request, message: dict[str, Any]) -> Client | None:
    """What the request says about its client, or None if it is irregular and must go to the session manager."""
    headers = dict(request.headers.items())
    regular = headers.get("content-type", "").startswith("application/json") and check_accept_headers(request)[0]
    if not regular or not isinstance(message.get("params", {}), dict):
        return None
    version = headers.get("mcp-protocol-version", DEFAULT_NEGOTIATED_VERSION)
    if version in HANDSHAKE_PROTOCOL_VERSIONS:
        can_ask = elicitation.offered_in(headers.get(_SESSION, ""))
        return Client(version, can_ask, asks_in_stream=can_ask)
    if message["method"] == "initialize" or find_duplicated_routing_header(request.headers.items()):
        return None
    route = classify_inbound_request(message, headers=headers)
    if not isinstance(route, InboundModernRoute):
        return None
    return Client(version, elicitation.offered(route.client_capabilities), tasks.declared(route.client_capabilities))


async def _serve(request: Request, message: dict[str, Any], visit: Visit, form: tuple[bytes, ...] | None) -> Response:
    if (stream := _stream_for(request, message, visit)) is None:
        reply = await _reply(request, message, visit, form)
    else:
        visit.stream = stream
        replying = background.calls.spawn(_reply(request, message, visit, form))
        replying.add_done_callback(lambda _: stream.unsent.put_nowait(None))
        if first := await stream.unsent.get():
            return event_stream(_events(first, stream, replying, message["id"]))
        reply = replying.result()
    if visit.answer and visit.answer.files:
        return await threads.in_thread(visit.caller.agent, json_response, reply)
    response = json_response(reply)
    is_handshake = message["method"] == "initialize" and "result" in reply
    if is_handshake and (session := _session_for(message["params"]["capabilities"])):
        response.headers[_SESSION] = session
    return response


def _session_for(capabilities: Any) -> str:
    """A session id that records what the client can show its user. It is empty if the client can show nothing."""
    session = elicitation.new_session() if elicitation.offered(capabilities) else ""
    return sign_in_links.mark_session(session) if sign_in_links.offered(capabilities) else session


def _stream_for(request: Request, message: dict[str, Any], visit: Visit) -> Stream | None:
    if message["method"] != "tools/call":
        return None
    match message.get("params"):
        case {"name": name, "_meta": {"progressToken": str() | int() as token}}:
            if check_accept_headers(request)[1] and may_speak(visit.caller, name):
                return Stream(token)
    return Stream(None) if visit.client.asks_in_stream else None


async def _events(
    first: dict[str, Any], stream: Stream, replying: asyncio.Task[dict[str, Any]], request_id: str | int
) -> AsyncIterator[bytes]:
    try:
        yield _event(first)
        while True:
            try:
                message = await asyncio.wait_for(stream.unsent.get(), _KEEP_ALIVE_S)
            except TimeoutError:
                yield b": waiting\n\n"
                continue
            if message is None:
                break
            yield _event(message)
        try:
            yield _event(replying.result())
        except Refusal as refusal:  # It is too late for an HTTP status.
            yield _event({"id": request_id, "error": {"code": INTERNAL_ERROR, "message": refusal.message}})
    finally:
        stream.is_open = False


def _event(message: dict[str, Any]) -> bytes:
    return b"event: message\ndata: " + jsontext.encode({"jsonrpc": "2.0"} | message) + b"\n\n"


async def _reply(
    request: Request, message: dict[str, Any], visit: Visit, form: tuple[bytes, ...] | None
) -> dict[str, Any]:
    method, params, envelope = message["method"], message.get("params"), {"jsonrpc": "2.0", "id": message["id"]}
    connection = Connection.from_envelope(visit.client.revision, None, None)
    exchange = _Exchange(message["id"], ServerMessageMetadata(request_context=request))
    try:
        result = await serve_one(server, exchange, method, params, connection=connection, lifespan_state={})
    except ValidationError:
        return envelope | {"error": {"code": INVALID_PARAMS, "message": "Invalid request parameters"}}
    except MCPError as error:
        return envelope | {"error": error.error.model_dump(exclude_none=True)}
    if visit.structured is not None:
        result["structuredContent"] = visit.structured
    for shown, exact in zip(result.get("tools", ()), tools.entries(visit.listed), strict=True):
        # The SDK rounds the long decimals in a schema, so the exact schemas are put back.
        shown |= {key: exact[key] for key in ("inputSchema", "outputSchema") if key in shown}
    if form:
        known_forms.learn(form, visit, result)
    return envelope | {"result": result}


@dataclass(slots=True)
class _Exchange:
    """Implements the SDK's `DispatchContext` protocol. It sends nothing to the client, since our `Stream` does that."""

    request_id: str | int
    message_metadata: ServerMessageMetadata
    transport: TransportContext = _TRANSPORT
    can_send_request: bool = False
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)

    async def send_raw_request(self, method: str, params: Any, opts: Any = None) -> dict[str, Any]:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Any, opts: Any = None) -> None:
        pass

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        pass


async def _through_manager(body: bytes) -> ASGIApp:
    """Hand the request to the session manager. Its body has already been read, so it is replayed."""
    manager = await asyncio.shield(_manager())
    unread = [{"type": "http.request", "body": body}]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        async def body_first() -> Message:
            return unread.pop() if unread else await receive()

        await manager.handle_request(scope, body_first, send)

    return app


@cache
def _manager() -> asyncio.Future[StreamableHTTPSessionManager]:
    """This worker's session manager. It starts at first use, and lives in a task of its own until the worker stops."""

    async def run() -> None:
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            started.set_result(manager)
            await asyncio.Event().wait()

    started: asyncio.Future[StreamableHTTPSessionManager] = asyncio.get_running_loop().create_future()
    background.chores.spawn(run())
    return started
