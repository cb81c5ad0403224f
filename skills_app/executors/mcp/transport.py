"""The HTTP layer under the MCP client.

The SDK reports every network fault in the same way. This layer records whether the request was sent, and with what
status it was answered, because that decides whether an action is `failed` or `unknown`.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2
from mcp_types import INTERNAL_ERROR

from skills_app.connections.credentials import Credentials
from skills_app.connections.transport import AnswerTooLarge, ConnectionTransport
from skills_app.core.connections.headers import retry_after
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.values import jsontext
from skills_app.executors import failures
from skills_app.executors.base import Delivery, Failure, Listener
from skills_app.executors.http.sockets import PROMPT_CONNECT_S
from skills_app.executors.mcp.bulk import Bulk
from skills_app.executors.mcp.digits import Recording, with_exact_arguments
from skills_app.executors.mcp.listing import current_listing

HTTP_FAULT = "agent-skills/http"
NOT_SENT = "agent-skills/not-sent"
SESSION_HEADER = "mcp-session-id"
_HANDSHAKE_END = "notifications/initialized"
_CLOCK_SLACK_S = 0.05  # The event loop may end a sleep slightly early.
_PING = b'{"jsonrpc":"2.0","id":"is-the-session-lost","method":"ping"}'


@dataclass
class ToolCall:
    """What the executor and the transport tell each other about one call. The SDK sends it from another task."""

    delivery: Delivery
    is_action: bool
    arguments: dict[str, Any] = field(default_factory=dict)
    listener: Listener | None = None
    unanswered: dict[str, Any] = field(default_factory=dict)
    """What an older server asked during the call, and nobody answered."""
    answer: list[bytes] = field(default_factory=list)
    """The answer as the server wrote it, in pieces."""
    bulk: Bulk = field(default_factory=Bulk)
    abandoned: bool = False
    failure: Failure | None = None
    """Why the request was not sent, or why the server told us to come back later."""
    status: int = 0


current_call: ContextVar[ToolCall | None] = ContextVar("current_call", default=None)


class _WithoutBulk(httpx2.AsyncByteStream):
    """The answer to a tool call. JSON is held until it is whole, and an event stream until a line is."""

    def __init__(self, response: httpx2.Response, call: ToolCall, connection: UnsealedConnection) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._stream, self._call, self._connection = response.stream, call, connection
        self._has_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held, bulk, room = bytearray(), self._call.bulk, self._call.delivery.room
        try:
            async for chunk in self._stream:
                if self._has_events and (end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1):
                    lines, held = bytes(held + chunk[:end]), bytearray(chunk[end:])
                    yield bulk.take_from_events(lines.splitlines(keepends=True))
                else:
                    held += chunk
                if room:
                    await room.wait_for(len(held))
        except AnswerTooLarge:
            self._call.failure = failures.too_large(self._connection)
            raise
        yield bulk.take_from(bytes(held))

    async def aclose(self) -> None:
        await self._stream.aclose()


class McpTransport(httpx2.AsyncBaseTransport):
    def __init__(self, credentials: Credentials) -> None:
        self.session_id = ""
        self.status = 0
        """The HTTP status of the latest answer to a POST."""
        self.put_off: failures.Busy | None = None
        """Set if the latest request, not counting tool calls, was answered with a time to come back."""
        self._put_off_until = 0.0
        self._credentials = credentials
        self._pooled = ConnectionTransport(credentials)
        # An action written to a kept-alive socket that is just closing would have an unknown outcome.
        self._fresh = ConnectionTransport(credentials, keep_alive=False)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method != "POST":
            return await self._send_other(request)
        call = current_call.get()
        if call and (message := jsontext.reread(request.content)).get("method") == "tools/call":
            request = with_exact_arguments(request, message, call.arguments)
        else:
            call = None
        try:
            response = await (self._send_call(request, call) if call else self._send_other(request))
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            return _fault(503, None, repr(error))
        except Failure as failure:
            if call:
                call.failure = failure
            return _fault(503, None, failure.raw or failure.error.message)
        self.status = response.status_code
        if response.is_success and not self.session_id:
            self.session_id = response.headers.get(SESSION_HEADER, "")
        if response.status_code == 400 and SESSION_HEADER in request.headers:
            return await self._with_true_status(request, response)
        if response.status_code not in (401, 403, 407, 429, 502, 503, 504):
            return response
        await response.aclose()
        return _fault(response.status_code, response.status_code, "")

    async def aclose(self) -> None:
        await self._pooled.aclose()
        await self._fresh.aclose()

    async def _send_other(self, request: httpx2.Request) -> httpx2.Response:
        """Send a request that is not a tool call, unless the server has asked us to wait.

        When a handshake is refused, the SDK tries another kind at once. A busy server should not get that one either.
        """
        if request.method == "POST" and time.monotonic() < self._put_off_until:
            return httpx2.Response(429)
        page: list[bytes] = []
        if listing := current_listing.get():
            listing.answer = page  # Over HTTP+SSE the true answer replaces this.
        response = await self._pooled.handle_async_request(request)
        if listing:
            response.stream = Recording(response.stream, page)
        self.put_off = None
        if response.status_code in (429, 503) and (wait_s := retry_after(response.headers)):
            if request.method == "POST" and jsontext.reread(request.content).get("method") == _HANDSHAKE_END:
                # The SDK does not report that a notification failed, so it has to be sent again here.
                await response.aclose()
                await asyncio.sleep(wait_s)
                return await self._pooled.handle_async_request(request)
            refusal = failures.bad_status(self._credentials.connection, response.status_code)
            self.put_off = failures.Busy(refusal.error, None, wait_s, did_not_run=True)
            self._put_off_until = time.monotonic() + wait_s - _CLOCK_SLACK_S
        return response

    async def _send_call(self, request: httpx2.Request, call: ToolCall) -> httpx2.Response:
        await self._credentials.headers(call.delivery)
        asked_at = time.monotonic()
        answer = call.answer = []  # Over HTTP+SSE the true answer replaces this, and may come before the POST returns.

        async def before_writing(event: str, details: dict[str, Any]) -> None:
            if event.endswith("send_request_headers.started") and details["request"].method == b"POST":
                call.delivery.waited |= time.monotonic() - asked_at > PROMPT_CONNECT_S
                await call.delivery.begin()
                if call.abandoned:
                    raise httpx2.ConnectError("the call ended before its request could be sent")

        request.extensions["trace"] = before_writing
        response = await (self._fresh if call.is_action else self._pooled).handle_async_request(request)
        call.status = response.status_code
        if call.status in (429, 503) and (wait_s := retry_after(response.headers)):
            call.failure = failures.bad_status(self._credentials.connection, call.status, wait_s=wait_s)
        response.stream = Recording(_WithoutBulk(response, call, self._credentials.connection), answer)
        return response

    async def _with_true_status(self, request: httpx2.Request, response: httpx2.Response) -> httpx2.Response:
        """The specification says 404 for a lost session, but many servers say 400, as they do for much else.

        So send a ping. If that gets the same 400, the refusal was not about the tool, and it is reported as 404.
        """
        refusal = await response.aread()
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        try:
            pong = await self._pooled.handle_async_request(
                httpx2.Request("POST", request.url, headers=headers, content=_PING)
            )
            lost = pong.status_code == 400 and _without_id(await pong.aread()) == _without_id(refusal)
            await pong.aclose()
        except (httpx2.RequestError, Failure):
            lost = False
        content_type = {"content-type": response.headers.get("content-type", "")}
        return httpx2.Response(404 if lost else 400, headers=content_type, content=refusal)


def _without_id(refusal: bytes) -> Any:
    body = jsontext.json_or_text(refusal.decode(errors="replace"))
    return body | {"id": None} if isinstance(body, dict) else body


def _fault(status: int, answered: int | None, cause: str) -> httpx2.Response:
    error = {"code": INTERNAL_ERROR, "message": cause, "data": {HTTP_FAULT: answered}}
    body = {"jsonrpc": "2.0", "id": None, "error": error}
    return httpx2.Response(status, json=body, extensions={} if answered else {NOT_SENT: cause})
