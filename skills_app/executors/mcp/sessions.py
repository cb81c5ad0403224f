"""Sessions with one MCP server. A server may keep state in a session, so each user gets their own.

A user's next call may reach another web worker. So the session's id is kept in a memo, from which any worker can join
it, and the worker that used it last is the one to end it.
"""

import asyncio
import contextlib
import contextvars
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any

import httpx2
from mcp import Client, ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types import Implementation, InitializeResult, ServerCapabilities

from skills_app.connections.credentials import Credentials
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Unavailable
from skills_app.executors import failures
from skills_app.executors.base import Delivery, Failure, Topic, UpdateMemo
from skills_app.executors.mcp.answers import failure_of, older_transport
from skills_app.executors.mcp.transport import SESSION_HEADER, McpTransport, speaks_older_transport

MAX_SESSIONS = 100
IDLE_S = 600
_CONNECT_TIMEOUT_S = 15
_END_TIMEOUT_S = 5
_ANSWERS_OF_OLDER_TRANSPORT = (200, 400, 404, 405)
_MEMO_LIFETIME_S = 3600  # It matters only if the worker that should end the session has stopped.


class _UniqueIds(JSONRPCDispatcher[Any]):
    """The SDK numbers requests from 1. If two workers did that in one session, each could get the other's answer."""

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **more: Any
    ) -> dict[str, Any]:
        unique: CallOptions = {"request_id": f"request-{secrets.token_hex(12)}"}
        return await super().send_raw_request(method, params, (opts or {}) | unique, **more)


class Session:
    """One worker's client for one session. Its memo is `{"id", "version", "last_client", "used_at"}`, or None."""

    def __init__(
        self, credentials: Credentials, middleware: Sequence[Any], topic: Topic, update_memo: UpdateMemo | None
    ) -> None:
        self.transport = McpTransport(credentials)
        self.opened: asyncio.Future[Client | ClientSession] = asyncio.get_running_loop().create_future()
        self.calls = 0
        self.retired = False
        """If so, it takes no more calls, and closes when its last one ends."""
        self._connection, self._middleware = credentials.connection, middleware
        self._topic, self._update_memo = topic, update_memo
        self._name = secrets.token_hex(8)
        self._expiry: asyncio.TimerHandle | None = None
        # It gets an empty context, because it outlives the call that opens it.
        self.task = asyncio.create_task(self._stay_open(), context=contextvars.Context())

    @property
    def client(self) -> Client | ClientSession:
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
        if not self.calls and not self.task.cancelling():
            self.task.cancel()

    async def claim(self) -> bool:
        """Record that this worker used the session last. False if another worker has given the user a different one."""
        mine = {"id": self.transport.session_id, "version": self.client.protocol_version}
        mine |= {"last_client": self._name, "used_at": str(time.time())}
        return self._is_mine(await self._memo(lambda memo: mine if not memo or self._is_mine(memo) else memo))

    async def forget(self) -> None:
        """The server has lost the session, so no worker should join it any more."""
        self.retire()
        await self._memo(lambda memo: None if self._is_mine(memo) else memo)

    def _is_mine(self, memo: Any) -> bool:
        return bool(memo) and memo["id"] == self.transport.session_id

    async def _memo(self, change: Callable[[Any], Any]) -> Any:
        try:
            return await self._update_memo(self._topic, change) if self._update_memo else change(None)
        except Unavailable as away:
            raise failures.executor(away.message) from None

    async def _stay_open(self) -> None:
        """The SDK's client must be entered and left by the same task, which therefore cannot be a call's."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                http = httpx2.AsyncClient(transport=self.transport, timeout=None, trust_env=False)
                await stack.enter_async_context(http)
                stack.push_async_callback(self._end_unless_used_elsewhere, http)
                try:
                    async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                        self.opened.set_result(await self._open(http, stack))
                except Exception:
                    answered = self.transport.status in _ANSWERS_OF_OLDER_TRANSPORT
                    if answered and await speaks_older_transport(http, self._connection.url):
                        raise older_transport(self._connection) from None
                    raise
                await asyncio.Event().wait()
        except Exception as error:
            if not self.opened.done():
                failure = failure_of(error, self._connection, self.transport.status)
                failure.uncertain = False
                self.opened.set_exception(failure)
                self.opened.exception()  # Stops asyncio from logging it, if every caller has timed out.
        finally:
            self.retired = True
            self.opened.cancel()

    async def _open(self, http: httpx2.AsyncClient, stack: contextlib.AsyncExitStack) -> Client | ClientSession:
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
            client = Client(streams, validate_tool_results=False, cache=None, middleware=self._middleware)
            return await stack.enter_async_context(client)
        http.headers[SESSION_HEADER] = self.transport.session_id = memo["id"]
        dispatcher = _UniqueIds(*await stack.enter_async_context(streams))
        joined = ClientSession(dispatcher=dispatcher, validate_tool_results=False, middleware=self._middleware)
        server = Implementation(name=self._connection.name, version="")
        joined.adopt(
            InitializeResult(protocol_version=memo["version"], capabilities=ServerCapabilities(), server_info=server)
        )
        return await stack.enter_async_context(joined)

    async def _end_unless_used_elsewhere(self, http: httpx2.AsyncClient) -> None:
        """A worker that shuts down leaves its shared sessions, which are not retired, for the others to join."""
        if not self.transport.session_id or (self._update_memo and not self.retired):
            return
        with contextlib.suppress(Failure, TimeoutError, httpx2.RequestError):
            async with asyncio.timeout(_END_TIMEOUT_S):
                left = await self._memo(lambda memo: None if memo and memo["last_client"] == self._name else memo)
                if not self._is_mine(left):
                    await http.delete(self._connection.url, headers={SESSION_HEADER: self.transport.session_id})


class Sessions:
    """One worker's sessions with one server. Without `update_memo`, no other worker can join them."""

    def __init__(self, credentials: Credentials, middleware: Sequence[Any], update_memo: UpdateMemo | None) -> None:
        self._credentials, self._middleware, self._update_memo = credentials, middleware, update_memo
        self._by_topic: dict[Topic, Session] = {}
        """The least recently used comes first."""
        self._stateless: Session | None = None
        """A server that gives no session id cannot tell clients apart, so one client serves every caller."""
        self._tasks: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def use(self, caller: Caller | None, delivery: Delivery) -> AsyncIterator[Session]:
        """The caller's session, once it is open. Raises `Failure`."""
        while True:
            session = self._stateless if self._stateless and not self._stateless.retired else self._of(caller)
            session.enter()
            try:
                delivery.waited |= not session.opened.done()
                await asyncio.shield(session.opened)
                if not session.transport.session_id:
                    self._stateless = session
                elif not await session.claim():
                    session.retire()
                    continue
                yield session
                return
            finally:
                session.leave()

    async def close(self) -> None:
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _of(self, caller: Caller | None) -> Session:
        topic = self._topic(caller)
        session = self._by_topic.pop(topic, None)
        if session is None or session.retired:
            self._make_room()
            session = Session(self._credentials, self._middleware, topic, self._update_memo)
            self._tasks.add(session.task)
            session.task.add_done_callback(self._tasks.discard)
        self._by_topic[topic] = session
        return session

    def _topic(self, caller: Caller | None) -> Topic:
        """Calls without a user get a session for each conversation, since two conversations may be two people."""
        connection = self._credentials.connection
        if caller is None or connection.shared_session:
            caller = Caller("")
        server = ("MCP session", connection.name, connection.url, *sorted(connection.secrets))
        return Topic(caller.agent, caller.user, (*server, "" if caller.user else caller.conversation), _MEMO_LIFETIME_S)

    def _make_room(self) -> None:
        self._by_topic = {topic: session for topic, session in self._by_topic.items() if not session.retired}
        if len(self._by_topic) >= MAX_SESSIONS:
            self._by_topic.pop(next(iter(self._by_topic))).retire()
