"""The older HTTP+SSE transport. A GET stays open for the answers, and its first event says where to POST requests."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import anyio
import httpx2

from skills_app.connections.transport import ENDLESS
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Failure
from skills_app.executors.mcp.transport import NOT_SENT, ToolCall
from skills_app.executors.mcp.wire import Wire

_GREETING_TIMEOUT_S = 5


class NotSse(Exception):
    """The URL does not answer as a server of this transport does."""


class SseWire(Wire):
    def __init__(self, http: httpx2.AsyncClient, connection: UnsealedConnection) -> None:
        super().__init__()
        self._http, self._connection = http, connection
        self._endpoint = httpx2.URL(connection.url)

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Raises `NotSse`."""
        greeted: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        reading = asyncio.create_task(self._read(greeted))
        try:
            either: list[asyncio.Future[Any]] = [greeted, reading]
            await asyncio.wait(either, timeout=_GREETING_TIMEOUT_S, return_when=asyncio.FIRST_COMPLETED)
            if not greeted.done():
                raise NotSse
            self._endpoint = self._on_same_server(greeted.result())
            yield
        finally:
            reading.cancel()
            await asyncio.wait([reading])

    async def write(self, content: bytes, call: ToolCall | None) -> None:
        try:
            answer = await self._http.post(
                self._endpoint, content=content, headers={"Content-Type": "application/json"}
            )
        except httpx2.RequestError as error:
            self.end(failures.interrupted(self._connection, repr(error)))
            raise anyio.BrokenResourceError from None
        if answer.is_success:
            return
        if cause := answer.extensions.get(NOT_SENT):
            failure: Failure = failures.unreachable(self._connection, cause)
        else:
            failure = failures.bad_status(self._connection, answer.status_code)
            failure.uncertain |= answer.status_code == 500
        if call and answer.status_code == 404:  # The session is lost, so the call may go to a new one.
            call.delivery.did_not_run()
        elif call:
            raise call.failure or failure
        self.end(failure)
        raise anyio.BrokenResourceError

    async def _read(self, greeted: asyncio.Future[str]) -> None:
        cause = "the event stream ended"
        try:
            url, limit = self._connection.url, failures.MAX_ANSWER_BYTES
            async with self._http.sse(url, max_event_size=limit, extensions={ENDLESS: True}) as events:
                async for event in events:
                    if greeted.done():
                        self.receive(event.data.encode())
                    elif event.event == "endpoint":
                        greeted.set_result(event.data)
                    else:
                        break
        except (httpx2.HTTPError, Failure) as error:
            cause = repr(error)
        self.end(failures.interrupted(self._connection, cause))

    def _on_same_server(self, endpoint: str) -> httpx2.URL:
        """The connection's secrets go with each POST, so the server may not point anywhere else."""
        own = httpx2.URL(self._connection.url)
        with contextlib.suppress(httpx2.InvalidURL):
            url = own.join(endpoint)
            if (url.scheme, url.netloc) == (own.scheme, own.netloc):
                return url
        message = Text("{connection} asks for its messages at another address.", connection=self._connection.name)
        raise failures.downstream(message, raw=endpoint.partition("?")[0])
