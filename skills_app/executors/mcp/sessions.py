"""One worker's sessions with one MCP server. A server may keep state in a session, so each user gets their own."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

from skills_app.connections.credentials import Credentials
from skills_app.core.calls.user_tokens import Bearer
from skills_app.core.calls.vocabulary import Caller
from skills_app.executors.base import Delivery, Hooks, Topic
from skills_app.executors.mcp.http_session import HttpSession
from skills_app.executors.mcp.session import Session
from skills_app.executors.mcp.stdio.session import StdioSession

MAX_SESSIONS = 100
_MEMO_LIFETIME_S = 3600  # It matters only if the worker that should end the session has stopped.


class Sessions:
    def __init__(self, credentials: Credentials, options: Mapping[str, Any], hooks: Hooks) -> None:
        """`options` are for the SDK's client, whatever the transport."""
        self._credentials, self._options, self._hooks = credentials, options, hooks
        self._by_topic: dict[Topic, Session] = {}
        """The least recently used comes first."""
        self._stateless: Session | None = None
        """A server that gives no session id cannot tell clients apart, so one client serves every caller."""
        self._outdated = False
        self._tasks: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def use(
        self, caller: Caller | None, delivery: Delivery, bearer: Bearer | None = None
    ) -> AsyncIterator[Session]:
        """The caller's session, once it is open. Raises `Failure`. One with a `bearer` serves only that user."""
        while True:
            shared = None if bearer else self._stateless
            session = shared if shared and not shared.retired else self._session_of(caller, bearer)
            if bearer:
                session.send_as(bearer)
            session.enter()
            try:
                delivery.waited |= not session.opened.done()
                await asyncio.shield(session.opened)
                if session.is_stateless:
                    self._stateless = None if bearer else session
                elif not await session.claim():
                    session.retire()
                    continue
                yield session
                return
            finally:
                session.leave()
                if self._outdated:
                    self.stop_processes()

    def stop_processes(self) -> None:
        """The connection was changed or deleted. Each of its processes stops as soon as its calls have ended."""
        self._outdated = True
        for session in self._by_topic.values():
            if isinstance(session, StdioSession):
                session.retire()

    async def close(self) -> None:
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _session_of(self, caller: Caller | None, bearer: Bearer | None) -> Session:
        topic = self._topic(caller, bearer)
        session = self._by_topic.pop(topic, None)
        if session and session.retired:
            session.retire()
        if session is None or session.retired:
            self._make_room()
            kind = StdioSession if self._credentials.connection.command else HttpSession
            credentials = Credentials(self._credentials.connection, bearer) if bearer else self._credentials
            session = kind(credentials, self._options, topic, self._hooks)
            self._tasks.add(session.task)
            session.task.add_done_callback(self._tasks.discard)
        self._by_topic[topic] = session
        return session

    def _topic(self, caller: Caller | None, bearer: Bearer | None) -> Topic:
        """The key of the caller's session. Callers with the same key share a session.

        Calls without a user get a session for each conversation, since two conversations may be two people.
        """
        connection = self._credentials.connection
        if caller is None or connection.shared_session:
            caller = Caller("")
        server = ("MCP session", connection.name, connection.url, *sorted(connection.secrets))
        # A person who signed in shares no session with a caller who only claims their name.
        whose = "verified" if caller.verified else "" if caller.user else caller.conversation
        return Topic(caller.agent, caller.user, (*server, whose, bearer.whose if bearer else ""), _MEMO_LIFETIME_S)

    def _make_room(self) -> None:
        self._by_topic = {topic: session for topic, session in self._by_topic.items() if not session.retired}
        if len(self._by_topic) >= MAX_SESSIONS:
            self._by_topic.pop(next(iter(self._by_topic))).retire()
