"""A session with an MCP server that has a URL: over streamable HTTP, or else over the older HTTP+SSE.

A user's next call may reach another web worker. So a streamable session's id is kept in a memo, from which any worker
can join it, and the worker that used it last is the one to end it.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx2
from mcp import Client, ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types import Implementation, InitializeResult, ServerCapabilities

from skills_app.connections.credentials import Credentials
from skills_app.core.errors import Unavailable
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Failure, Hooks, Topic
from skills_app.executors.mcp.answers import failure_of, first_of
from skills_app.executors.mcp.session import Session
from skills_app.executors.mcp.sse import NotSse, SseWire
from skills_app.executors.mcp.transport import SESSION_HEADER, McpTransport

_CONNECT_TIMEOUT_S = 15
_END_TIMEOUT_S = 5
_PING_TIMEOUT_S = 2
_ANSWERS_OF_OLDER_TRANSPORT = (200, 400, 404, 405)


class _UniqueIds(JSONRPCDispatcher[Any]):
    """The SDK numbers requests from 1. If two workers did that in one session, each could get the other's answer."""

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **more: Any
    ) -> dict[str, Any]:
        unique: CallOptions = {"request_id": f"request-{secrets.token_hex(12)}"}
        return await super().send_raw_request(method, params, (opts or {}) | unique, **more)


class HttpSession(Session):
    """Its memo is None, or an object with the session's `id`, its protocol `version`, `last_client` and `used_at`."""

    def __init__(self, credentials: Credentials, options: Mapping[str, Any], topic: Topic, hooks: Hooks) -> None:
        self.transport = McpTransport(credentials)
        self._name = secrets.token_hex(8)
        super().__init__(credentials, options, topic, hooks)

    @property
    def is_stateless(self) -> bool:
        return not (self.wire or self.transport.session_id)

    def explain(self, error: Exception) -> Failure:
        if self.transport.put_off:
            return self.transport.put_off
        return super().explain(error) if self.wire else failure_of(error, self._connection, self.transport.status)

    async def claim(self) -> bool:
        """Record that this worker used the session last."""
        if self.wire:
            return True
        mine = {"id": self.transport.session_id, "version": self.client.protocol_version}
        mine |= {"last_client": self._name, "used_at": str(time.time())}
        return self._is_mine(await self._memo(lambda memo: mine if not memo or self._is_mine(memo) else memo))

    async def is_lost(self, error: MCPError, status: int) -> bool:
        """Check with a ping, since a tool's own error may mention a session too.

        If it is lost, the ping fails alike.
        """
        if self.wire or self.is_stateless or not (status in (410, 422) or "session" in error.message.lower()):
            return False
        session = self.client.session if isinstance(self.client, Client) else self.client
        with contextlib.suppress(TimeoutError, ValueError):
            try:
                await asyncio.wait_for(session.send_ping(), _PING_TIMEOUT_S)
            except MCPError as again:
                return again.message == error.message
        return False

    async def forget(self) -> None:
        """Retire the session and remove its memo, so that no other worker joins it."""
        self.retire()
        await self._memo(lambda memo: None if self._is_mine(memo) else memo)

    def _is_mine(self, memo: Any) -> bool:
        return bool(memo) and memo["id"] == self.transport.session_id

    async def _memo(self, change: Callable[[Any], Any]) -> Any:
        update_memo = self._hooks.update_memo
        try:
            return await update_memo(self._topic, change) if update_memo else change(None)
        except Unavailable as away:
            raise failures.executor(away.message) from None

    async def _open(self, stack: contextlib.AsyncExitStack) -> Client | ClientSession:
        http = httpx2.AsyncClient(transport=self.transport, timeout=None, trust_env=False)
        await stack.enter_async_context(http)
        stack.push_async_callback(self._end_unless_used_elsewhere, http)
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            try:
                return await self._open_streamable(http, stack)
            except Exception:
                if self.transport.status in _ANSWERS_OF_OLDER_TRANSPORT:
                    with contextlib.suppress(NotSse):
                        return await self._open_older(http, stack)
                raise

    async def _open_streamable(
        self, http: httpx2.AsyncClient, stack: contextlib.AsyncExitStack
    ) -> Client | ClientSession:
        """Join the session in the memo, or start one with a handshake."""
        memo = await self._memo(lambda memo: memo)
        streams = streamable_http_client(
            self._connection.url,
            http_client=http,
            terminate_on_close=False,
            max_sse_event_size=failures.MAX_ANSWER_BYTES,
            keep_open_on_network_error=True,
        )
        if not memo:
            return await stack.enter_async_context(self._client_on(streams, "auto"))
        http.headers[SESSION_HEADER] = self.transport.session_id = memo["id"]
        joined = ClientSession(dispatcher=_UniqueIds(*await stack.enter_async_context(streams)), **self._options)
        server = Implementation(name=self._connection.name, version="")
        joined.adopt(
            InitializeResult(protocol_version=memo["version"], capabilities=ServerCapabilities(), server_info=server)
        )
        return await stack.enter_async_context(joined)

    async def _open_older(self, http: httpx2.AsyncClient, stack: contextlib.AsyncExitStack) -> Client:
        wire = SseWire(http, self._connection)
        await stack.enter_async_context(wire.connected())
        self.wire = wire
        return await stack.enter_async_context(self._client_on(wire.streams(), "legacy"))

    async def _failure_to_open(self, error: Exception) -> Failure:
        if self.transport.put_off or not self.wire:
            return self.explain(error)
        timed_out = isinstance(first_of(error), TimeoutError)
        cause = (not timed_out and self.wire.failure) or failure_of(error, self._connection)
        message = Text(
            "{connection} speaks the older HTTP+SSE transport, and its handshake failed. {cause}",
            connection=self._connection.name,
            cause=cause.error.message,
        )
        return failures.downstream(message, cause.error.action, cause.raw)

    async def _end_unless_used_elsewhere(self, http: httpx2.AsyncClient) -> None:
        """End the session on the server, unless another worker has used it since.

        A worker that is only shutting down leaves its shared sessions open, for the other workers to join.
        """
        if self.wire or not self.transport.session_id or (self._hooks.update_memo and not self.retired):
            return
        with contextlib.suppress(Failure, TimeoutError, httpx2.RequestError):
            async with asyncio.timeout(_END_TIMEOUT_S):
                left = await self._memo(lambda memo: None if memo and memo["last_client"] == self._name else memo)
                if not self._is_mine(left):
                    await http.delete(self._connection.url, headers={SESSION_HEADER: self.transport.session_id})
