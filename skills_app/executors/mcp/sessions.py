"""One worker's sessions with one MCP server. A server may keep state in a session, so callers do not share one."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Sequence
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from skills_app.connections.credentials import Credentials
from skills_app.core.calls.vocabulary import Caller
from skills_app.executors import failures
from skills_app.executors.base import Delivery
from skills_app.executors.mcp.answers import failure_of
from skills_app.executors.mcp.transport import McpTransport

MAX_SESSIONS = 100
IDLE_S = 600
_CONNECT_TIMEOUT_S = 15

Owner = tuple[str, ...]
_EVERYONE: Owner = ()


class Session:
    def __init__(self, credentials: Credentials, middleware: Sequence[Any]) -> None:
        self.transport = McpTransport(credentials)
        self.opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.calls = 0
        self.retired = False
        """It takes no more calls, and closes when its last one ends."""
        self._connection = credentials.connection
        self._expiry: asyncio.TimerHandle | None = None
        # In a context of its own, since it outlives the call that opens it.
        self.holder = asyncio.create_task(self._hold(middleware), context=contextvars.Context())

    @property
    def client(self) -> Client:
        return self.opened.result()

    def enter(self) -> None:
        self.calls += 1
        if self._expiry:
            self._expiry.cancel()

    def leave(self) -> None:
        self.calls -= 1
        if self.retired:
            self.retire()
        elif not self.calls:
            self._expiry = asyncio.get_running_loop().call_later(IDLE_S, self.retire)

    def retire(self) -> None:
        self.retired = True
        if self._expiry:
            self._expiry.cancel()
        if not self.calls and not self.holder.cancelling():
            self.holder.cancel()

    async def _hold(self, middleware: Sequence[Any]) -> None:
        """The SDK's client must be entered and left by one task, which no single call may own."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                http = httpx2.AsyncClient(transport=self.transport, timeout=None, trust_env=False)
                streams = streamable_http_client(
                    self._connection.url,
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=failures.MAX_ANSWER_BYTES,
                    keep_open_on_network_error=True,
                )
                client = Client(streams, validate_tool_results=False, cache=None, middleware=middleware)
                async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                    self.opened.set_result(await stack.enter_async_context(client))
                await asyncio.Event().wait()
        except Exception as error:
            if not self.opened.done():
                failure = failure_of(error, self._connection)
                failure.uncertain = False
                self.opened.set_exception(failure)
                self.opened.exception()  # Marks it as seen, in case every caller has timed out.
        finally:
            self.retired = True
            self.opened.cancel()


class Sessions:
    def __init__(self, credentials: Credentials, middleware: Sequence[Any]) -> None:
        self._credentials, self._middleware = credentials, middleware
        self._by_owner: dict[Owner, Session] = {}
        """The one used longest ago comes first."""
        self._stateless: Session | None = None
        """A server that gives no session id cannot tell clients apart, so one client serves every caller."""
        self._holders: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def use(self, caller: Caller | None, delivery: Delivery) -> AsyncIterator[Session]:
        """The caller's session, open. Raises `Failure`."""
        session = self._stateless if self._stateless and not self._stateless.retired else self._own(caller)
        session.enter()
        try:
            if not session.opened.done():
                delivery.waited = True
            await asyncio.shield(session.opened)
            if not session.transport.has_session:
                self._stateless = session
            yield session
        finally:
            session.leave()

    async def close(self) -> None:
        for holder in self._holders:
            holder.cancel()
        await asyncio.gather(*self._holders, return_exceptions=True)

    def _own(self, caller: Caller | None) -> Session:
        owner = _EVERYONE if caller is None or self._credentials.connection.shared_session else _owner(caller)
        session = self._by_owner.pop(owner, None)
        if session is None or session.retired:
            self._make_room()
            session = Session(self._credentials, self._middleware)
            self._holders.add(session.holder)
            session.holder.add_done_callback(self._holders.discard)
        self._by_owner[owner] = session
        return session

    def _make_room(self) -> None:
        self._by_owner = {owner: session for owner, session in self._by_owner.items() if not session.retired}
        if len(self._by_owner) >= MAX_SESSIONS:
            self._by_owner.pop(next(iter(self._by_owner))).retire()


def _owner(caller: Caller) -> Owner:
    """Where no user is named, two conversations may be two people."""
    return caller.agent, caller.user, "" if caller.user else caller.conversation
