"""One worker's client for one session with an MCP server: opening it, counting its calls, and closing it."""

import asyncio
import contextlib
import contextvars
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from mcp import Client, ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from skills_app.connections.credentials import Credentials
from skills_app.core.calls.user_tokens import Bearer
from skills_app.executors.base import Failure, Hooks, Topic
from skills_app.executors.mcp.answers import failure_of
from skills_app.executors.mcp.wire import Wire

IDLE_S = 600


class Session(ABC):
    def __init__(self, credentials: Credentials, options: Mapping[str, Any], topic: Topic, hooks: Hooks) -> None:
        """`options` are for the SDK's client, such as its middleware and callbacks."""
        self.opened: asyncio.Future[Client | ClientSession] = asyncio.get_running_loop().create_future()
        self.calls = 0
        self.wire: Wire | None = None
        """None for streamable HTTP, where the SDK's own transport is used."""
        self._retired = False
        self._credentials, self._connection = credentials, credentials.connection
        self._options, self._topic, self._hooks = options, topic, hooks
        self._expiry: asyncio.TimerHandle | None = None
        # It gets an empty context, because it outlives the call that opens it.
        self.task = asyncio.create_task(self._stay_open(), context=contextvars.Context())

    @property
    def client(self) -> Client | ClientSession:
        return self.opened.result()

    @property
    def retired(self) -> bool:
        """A retired session takes no more calls, and closes when its last one ends."""
        return self._retired or bool(self.opened.done() and self.wire and self.wire.failure)

    @property
    def is_stateless(self) -> bool:
        """Whether the server cannot tell clients apart, so that this one may serve every caller."""
        return False

    def explain(self, error: Exception) -> Failure:
        """Why one of its requests failed."""
        if isinstance(error, ConnectionClosedError) and self.wire and (ended := self.wire.failure):
            return type(ended)(ended.error, ended.raw, ended.uncertain)  # A copy, since each call adjusts its own.
        return failure_of(error, self._connection)

    def send_as(self, bearer: Bearer) -> None:
        """Use this user's latest token, which may have been refreshed since their session was opened."""
        if bearer.token not in self._credentials.tokens:  # A slow call must not put an earlier token back.
            self._credentials.use(bearer.token)
        bearer.others = self._credentials.tokens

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
        self._retired = True
        if self._expiry:
            self._expiry.cancel()
        if not self.calls and not self.task.cancelling():
            self.task.cancel()

    async def claim(self) -> bool:
        """Called before each use. False if another worker has given the user a different session."""
        return True

    async def is_lost(self, error: MCPError, status: int) -> bool:
        """Whether a call's error, which came with this HTTP status, means that the server has lost the session."""
        return False

    async def forget(self) -> None:
        """Stop using the session, because the server has lost it."""
        self.retire()

    @abstractmethod
    async def _open(self, stack: contextlib.AsyncExitStack) -> Client | ClientSession:
        """Whatever is put on the stack stays open as long as the session."""

    @abstractmethod
    async def _failure_to_open(self, error: Exception) -> Failure: ...

    def _client_on(self, transport: Any, mode: str) -> Client:
        return Client(transport, mode=mode, cache=None, **self._options)

    async def _stay_open(self) -> None:
        """Open the client, and hold it open until this task is cancelled.

        The SDK's client must be entered and left by the same task, so a call's own task cannot do this.
        """
        try:
            async with contextlib.AsyncExitStack() as stack:
                self.opened.set_result(await self._open(stack))
                await asyncio.Event().wait()
        except Exception as error:
            if not self.opened.done():
                failure = await self._failure_to_open(error)
                failure.uncertain = False
                self.opened.set_exception(failure)
                self.opened.exception()  # Stops asyncio from logging it, if every caller has timed out.
        finally:
            self._retired = True
            self.opened.cancel()
