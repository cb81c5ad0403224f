"""uvicorn's HTTP protocol, with three changes.

An answer's head and body leave together, so that the client wakes once. An idle connection is found by one timer,
instead of a new one for each request. And a request's head, of which httptools would hold any amount, has a limit.
"""

import asyncio
import json
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from skills_app.core.errors import TooLarge

MAX_HEAD_BYTES = 64 * 1024
LINGER_S = 5


class _Joining:
    """A transport that holds a head until the next write. That of a stream, whose body may be late, is not held."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            head, self._head = self._head, b""
            self._transport.writelines((head, data))
        elif data.startswith(b"HTTP/1.1 200 OK\r\n") and b"\r\ncontent-length: " in data:
            self._head = data
        else:
            self._transport.write(data)

    def flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joining = _Joining(transport)
        self.transport = cast(asyncio.Transport, self._joining)
        self._held = 0  # bytes read since the parser last gave a whole head or some of a body
        self._watch(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watching.cancel()
        super().connection_lost(exc)

    def _watch(self, answered: object) -> None:
        """Hang up if the last request was already answered at the previous look."""
        if self.cycle and self.cycle is answered:
            self.transport.close()
            return
        answered = self.cycle if self.cycle and self.cycle.response_complete else None
        self._watching = self.loop.call_later(self.timeout_keep_alive, self._watch, answered)

    def data_received(self, data: bytes) -> None:
        if self._held > MAX_HEAD_BYTES:
            return
        self._held += len(data)
        cycle = self.cycle
        super().data_received(data)
        if self.cycle is not cycle:
            self._held = 0
        elif self._held > MAX_HEAD_BYTES:
            self._refuse_head()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)

    def _refuse_head(self) -> None:
        if self.transport.is_closing() or (self.cycle and not self.cycle.response_complete):
            self.transport.close()
            return
        refusal = TooLarge(f"The request's line and headers are larger than {MAX_HEAD_BYTES // 1024} KB.")
        body = json.dumps(refusal.body())
        self.transport.write(
            "HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
        )
        self.loop.call_later(LINGER_S, self.transport.close)  # closed at once, a sender would see only a reset

    def on_response_complete(self) -> None:
        self._joining.flush()  # The answer to HEAD has no body.
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()
