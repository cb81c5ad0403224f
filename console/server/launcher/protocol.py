"""uvicorn's httptools protocol, with limits on headers and on stalled clients, and two savings.

- httptools would buffer a request's line and headers (its "head") however large they grow. uvicorn has a setting for
  this only with its h11 parser, which halves the rate of lists.
- uvicorn would wait for ever for a client that stops reading its answer, or stops halfway through its request.
- A response's head and body go out in one write instead of two.
- Each connection has one timer that closes it when idle, instead of a new timer after every request.

This uses undocumented parts of uvicorn, which is therefore pinned to a minor version. `test_protocol.py` and
`test_heads.py` fail if they change. docs/figures.md shows what the savings are worth.
"""

import asyncio
import json
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from skills_app.core.errors import TooLarge

MAX_HEAD_BYTES = 64 * 1024
LINGER_S = 5  # How long a refused client may go on sending before the connection is closed.
STALLED_S = 30  # How long a client may read nothing of an answer that is waiting for it.


class _JoiningTransport:
    """Wraps a transport, and keeps a response's head back until its body is written.

    A head with no Content-Length goes out at once, since it starts a stream whose first part may come much later.
    """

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
        self._joining = _JoiningTransport(transport)
        self.transport = cast(asyncio.Transport, self._joining)
        # The bytes read since the last complete head or piece of a body. Counting this way limits trailers too.
        self._head_bytes = 0
        self._client_has_sent = True  # Whether any data has come since the idle timer last ran.
        self._stall_timer: asyncio.TimerHandle | None = None
        self._close_if_idle(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        if self._stall_timer:
            self._stall_timer.cancel()
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._drop_if_stalled(None)

    def resume_writing(self) -> None:
        if self._stall_timer:
            self._stall_timer.cancel()
        super().resume_writing()

    def _drop_if_stalled(self, unsent_before: int | None) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent_before is not None and unsent >= unsent_before:
            self.transport.abort()  # Closing would wait for the buffer to empty.
        else:
            self._stall_timer = self.loop.call_later(STALLED_S, self._drop_if_stalled, unsent)

    def _close_if_idle(self, answered: object) -> None:
        """Close a connection that has been idle for a whole interval, or else look again after the next one.

        `self.cycle` is uvicorn's latest request. `answered` is the one that was already finished an interval ago.
        """
        waits_for_client = not self.cycle or (self.cycle.more_body and not self.flow.read_paused)
        if (self.cycle and self.cycle is answered) or (waits_for_client and not self._client_has_sent):
            self.transport.close()
            return
        self._client_has_sent = False
        answered = self.cycle if self.cycle and self.cycle.response_complete else None
        self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle, answered)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes > MAX_HEAD_BYTES:
            return  # The request was refused, and the rest of it is thrown away.
        self._head_bytes += len(data)
        self._client_has_sent = True
        cycle = self.cycle
        super().data_received(data)
        if self.cycle is not cycle:  # A head was completed.
            self._head_bytes = 0
        elif self._head_bytes > MAX_HEAD_BYTES:
            self._refuse_head()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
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
        # Closing at once would reset the connection, and a client that is still sending would never read the refusal.
        self.loop.call_later(LINGER_S, self.transport.close)

    def on_response_complete(self) -> None:
        self._joining.flush()  # The response to a HEAD request has no body to wait for.
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():  # As uvicorn does, but without starting its idle timer.
            self.flow.resume_reading()
