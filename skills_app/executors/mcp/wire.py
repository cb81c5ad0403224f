"""What the stdio and HTTP+SSE transports share: messages go out one by one, and all answers come on one stream.

The SDK has clients for both. These are our own because an action's status depends on whether its request arrived,
which the SDK's do not say.
"""

import contextlib
import json
import math
import secrets
from abc import abstractmethod
from collections.abc import AsyncIterator, Collection
from typing import Any

import anyio
from anyio.abc import ObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, jsonrpc_message_adapter

from skills_app.core.values import jsontext
from skills_app.executors.base import Failure
from skills_app.executors.mcp.bulk import Bulk
from skills_app.executors.mcp.listing import Listing, current_listing
from skills_app.executors.mcp.transport import ToolCall, current_call


class Wire(ObjectSendStream[SessionMessage]):
    def __init__(self) -> None:
        self.failure: Failure | None = None
        """Why the wire has ended, once it has."""
        # Several workers may talk to one process, and each one's SDK numbers its requests from 1.
        self._prefix = f"{secrets.token_hex(6)}-"
        self._calls: dict[str, ToolCall] = {}
        self._listings: dict[str, Listing] = {}
        self._inbox, self._messages = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)

    @contextlib.asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        """The transport that the SDK's `Client` takes."""
        with self._inbox, self._messages:
            yield self._messages, self

    @abstractmethod
    async def write(self, content: bytes, call: ToolCall | None) -> None:
        """Send one message. For a tool call, await `call.delivery.begin()` first."""

    async def send(self, item: SessionMessage) -> None:
        """The SDK calls this in the task of whoever makes the request, so that is where a `Failure` arrives."""
        if self.failure:
            raise anyio.BrokenResourceError
        message = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
        method, params = message.get("method"), message.get("params") or {}
        for holder, key in _request_ids_in(message) if method else ():
            holder[key] = f"{self._prefix}{holder[key]}"
        call = current_call.get() if method == "tools/call" else None
        if call:
            params["arguments"] = call.arguments  # The SDK's copy has its long decimals rounded.
            self._calls[message["id"]] = call
        elif method == "tools/list" and (listing := current_listing.get()):
            self._listings[message["id"]] = listing
        elif method == "notifications/cancelled":
            self._calls.pop(params["requestId"], None)
        try:
            await self.write(jsontext.encode(message), call)
        except BaseException:
            if call:
                self._calls.pop(message["id"], None)
            raise

    async def aclose(self) -> None:
        """Whoever opened the wire closes it."""

    def receive(self, content: bytes) -> None:
        bulk = Bulk()
        content = bulk.take_from(content)
        try:
            message = json.loads(content.decode(errors="replace"))
        except (ValueError, RecursionError):
            return
        if not isinstance(message, dict):
            return
        params = message.get("params")
        if "method" not in message:
            request_id = str(message.get("id"))
            if asker := self._calls.pop(request_id, None) or self._listings.pop(request_id, None):
                asker.answer = [content]
            if isinstance(asker, ToolCall):
                asker.bulk = bulk
            message["id"] = self._without_prefix(message.get("id"))
        elif isinstance(params, dict) and "progressToken" in params:
            params["progressToken"] = self._without_prefix(params["progressToken"])
        with contextlib.suppress(ValueError, anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._inbox.send_nowait(SessionMessage(_checked(message)))

    def end(self, failure: Failure, received: Collection[str] | None = None) -> None:
        """`received` names the requests that may have reached the server, where that is known."""
        if self.failure:
            return
        self.failure = failure
        for request_id, call in self._calls.items():
            if received is not None and request_id not in received:
                call.delivery.did_not_run()
        self._inbox.close()

    def _without_prefix(self, request_id: Any) -> Any:
        is_own = isinstance(request_id, str) and request_id.startswith(self._prefix)
        number = request_id.removeprefix(self._prefix) if is_own else ""
        return int(number) if number.isdecimal() else number or request_id


def _request_ids_in(message: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    """Every place in an outgoing message that holds one of our request ids, as pairs of an object and its key."""
    params = message.get("params") or {}
    places = [(message, "id"), (params, "requestId"), (params.get("_meta") or {}, "progressToken")]
    return [(holder, key) for holder, key in places if key in holder]


def _checked(message: dict[str, Any]) -> Any:
    """Validate a message. A malformed answer becomes an error, so that its request does not wait until its timeout."""
    try:
        return jsonrpc_message_adapter.validate_python(message, by_name=False)
    except ValueError:
        if "method" in message:
            raise
        error = ErrorData(code=PARSE_ERROR, message="the answer is not valid JSON-RPC")
        return JSONRPCError(jsonrpc="2.0", id=message["id"], error=error)
