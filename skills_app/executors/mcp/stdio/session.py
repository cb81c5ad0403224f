"""A worker's session with a stdio server, through that server's keeper."""

import asyncio
import contextlib
import json
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
from django.conf import settings
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from skills_app import encryption
from skills_app.core.calls.vocabulary import CallError
from skills_app.core.connections.unsealed import CODE_FIELDS, UnsealedConnection
from skills_app.core.errors import Unavailable
from skills_app.core.text import Text, shortened
from skills_app.executors import failures
from skills_app.executors.base import Failure, ServerOutput
from skills_app.executors.mcp.answers import failure_of, first_of
from skills_app.executors.mcp.session import Session
from skills_app.executors.mcp.stdio.starting import STUCK_S, reach_keeper
from skills_app.executors.mcp.transport import ToolCall
from skills_app.executors.mcp.wire import Wire

logger = logging.getLogger(__name__)

START_TIMEOUT_S = 120  # npx and uvx download the server at its first start.
MAX_OUTPUT_CHARS = 8000
_GOODBYE_TIMEOUT_S = 6
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class KeeperWire(Wire):
    def __init__(self, connection: UnsealedConnection, on_output: Callable[[str, Text | None], None]) -> None:
        """`on_output` gets the server's latest output, and why it ended if it has ended badly."""
        super().__init__()
        self.ending = ""
        """Why the server ended, as the keeper reports it."""
        self.output = ""
        self._connection, self._on_output = connection, on_output
        self._leaving = False

    @contextlib.asynccontextmanager
    async def connected(self, name: str) -> AsyncIterator[None]:
        reached = await reach_keeper(name, self._connection)
        reader, self._writer = await asyncio.open_unix_connection(sock=reached, limit=2 * failures.MAX_ANSWER_BYTES)
        reading = asyncio.create_task(self._read(reader))
        try:
            yield
        finally:
            self._leaving = True
            with contextlib.closing(self._writer), contextlib.suppress(OSError, TimeoutError):
                if not self._writer.is_closing():
                    self._writer.write_eof()  # If this was its last worker, the keeper now stops the server.
                await asyncio.wait_for(reading, _GOODBYE_TIMEOUT_S)

    async def write(self, content: bytes, call: ToolCall | None) -> None:
        if call:
            await call.delivery.begin()
        if self.failure or self._leaving or self._writer.is_closing():
            if call:
                call.delivery.did_not_run()
            raise anyio.BrokenResourceError
        self._writer.write(content + b"\n")

    async def _read(self, reader: asyncio.StreamReader) -> None:
        notice: dict[str, Any] = {}
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while "ended" not in notice:
                line = await reader.readuntil()
                if not line.startswith(b"!"):
                    self.receive(line)
                    continue
                notice = json.loads(line[1:])
                # Masked before it is cut, so that no half of a secret is left.
                masked = failures.quoted(_COLOURS.sub("", notice["output"]), self._connection)
                self.output = masked[-MAX_OUTPUT_CHARS:]
                if "ended" not in notice:
                    self._on_output(self.output, None)
        self._writer.close()
        self.ending = notice.get("ended", "stopped" if self._leaving else "killed")
        problem = self._problem(notice.get("exit_code"))
        if "ended" in notice or problem:
            self._on_output(self.output, problem)
        self.end(self._failure(problem), notice.get("received"))

    def _problem(self, exit_code: int | None) -> Text | None:
        name = self._connection.name
        match self.ending:
            case "stopped":
                return None
            case "not started":
                return Text("The command of {connection} could not be started.", connection=name)
            case "too large":
                limit = failures.MAX_ANSWER_BYTES >> 20
                return Text("{connection} answered with more than {limit} MB.", connection=name, limit=limit)
            case "stuck":
                return Text(
                    "{connection} answered nothing for {seconds} s, and was stopped.", connection=name, seconds=STUCK_S
                )
            case "exited" if exit_code is not None and exit_code >= 0:
                return Text("The process of {connection} ended with exit code {code}.", connection=name, code=exit_code)
        return Text("The process of {connection} was killed.", connection=name)

    def _failure(self, problem: Text | None) -> Failure:
        if problem is None:
            return failures.interrupted(self._connection, "the process was stopped")
        if self.ending == "too large":
            return failures.too_large(self._connection)
        return failures.Transient(CallError("DOWNSTREAM_ERROR", problem, failures.TRY_LATER), uncertain=True)


class StdioSession(Session):
    wire: KeeperWire | None
    _reached = False
    _unstored: ServerOutput | None = None
    _storing: asyncio.Task[None] | None = None

    async def _open(self, stack: contextlib.AsyncExitStack) -> Client:
        """Try the older handshake first, since many stdio servers crash on a method that they do not know."""
        stack.push_async_callback(self._finish_storing)
        mode = "legacy"
        async with asyncio.timeout(START_TIMEOUT_S):
            while True:
                self.wire = wire = KeeperWire(self._connection, self._store_output)
                self._reached = False
                try:
                    async with contextlib.AsyncExitStack() as attempt:
                        await attempt.enter_async_context(wire.connected(self._keeper_name()))
                        self._reached = True
                        client = await attempt.enter_async_context(self._client_on(wire.streams(), mode))
                        stack.push_async_exit(attempt.pop_all())
                        return client
                except Exception as error:
                    if isinstance(first_of(error), ConnectionClosedError):
                        if wire.ending != "stopped":  # Otherwise we met a server just as it was being stopped.
                            raise
                    elif isinstance(first_of(error), MCPError) and mode == "legacy":
                        mode = "auto"
                    else:
                        raise

    async def _failure_to_open(self, error: Exception) -> Failure:
        assert self.wire
        name = self._connection.name
        message: str
        if not self._reached and isinstance(error, TimeoutError):
            message = Text(
                "{connection} was not started, since all {limit} MCP processes of this machine were busy.",
                connection=name,
                limit=settings.MAX_MCP_PROCESSES,
            )
        elif isinstance(error, TimeoutError):
            message = Text("{connection} did not start within {seconds} s.", connection=name, seconds=START_TIMEOUT_S)
        elif isinstance(error, OSError):
            message = Text("The command of {connection} could not be started.", connection=name)
            self.wire.output = str(error)
        elif self.wire.failure and self.wire.ending != "stopped":
            message = self.wire.failure.error.message
        else:
            message = failure_of(error, self._connection).error.message
        if not isinstance(message, Text) or len(message) > MAX_OUTPUT_CHARS:
            message = Text(shortened(message, MAX_OUTPUT_CHARS))
        self._store_output(self.wire.output, message)
        await self._finish_storing()
        return failures.downstream(message, failures.TRY_LATER, self.wire.output or None)

    def _keeper_name(self) -> str:
        """The same in every worker, so that a user's calls all reach one process."""
        return encryption.fingerprint_json([self._topic, self._connection.model_dump(include=set(CODE_FIELDS))])

    def _store_output(self, output: str, problem: Text | None) -> None:
        """Store the server's output for the connection's page. That happens in the background, so no answer waits."""
        if self._hooks.keep_output and (output or problem):
            self._unstored = ServerOutput(self._connection.name, self._topic, output, problem)
            if not self._storing or self._storing.done():
                self._storing = asyncio.create_task(self._store_latest(self._hooks.keep_output))

    async def _store_latest(self, keep_output: Callable[[ServerOutput], Awaitable[None]]) -> None:
        while unstored := self._unstored:
            self._unstored = None
            try:
                await keep_output(unstored)
            except Unavailable as away:
                logger.warning("The output of %s could not be stored: %s", unstored.connection, away)

    async def _finish_storing(self) -> None:
        if self._storing:
            await self._storing
