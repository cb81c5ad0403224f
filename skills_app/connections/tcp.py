"""When a socket breaks, tells whether the request reached the other side. It uses Linux's byte counts."""

import asyncio
import socket
import struct
import sys

# `tcpi_bytes_acked` and `tcpi_bytes_sent` in `struct tcp_info`. Linux adds fields only at the end, so they never move.
_COUNTS = struct.Struct("120xQ72xQ")


def _counts(watched: socket.socket) -> tuple[int, int]:
    """Bytes acknowledged and bytes sent, or zeros where the system does not count them."""
    if sys.platform != "linux":
        return 0, 0
    info = watched.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _COUNTS.size)
    return _COUNTS.unpack(info) if len(info) == _COUNTS.size else (0, 0)


class SocketWatch:
    def __init__(self, watched: socket.socket, acknowledged: int, sent: int) -> None:
        # A copy, since the event loop closes its own as soon as the connection breaks.
        self._socket = watched.dup()
        self._acknowledged, self._sent = acknowledged, sent

    @classmethod
    def of(cls, transport: asyncio.BaseTransport | None) -> "SocketWatch | None":
        """Start watching. Gives None for a socket that has carried nothing yet, and on systems without the counts."""
        watched = transport and transport.get_extra_info("socket")
        acknowledged, sent = _counts(watched) if watched else (0, 0)
        return cls(watched, acknowledged, sent) if watched and acknowledged and sent else None

    def nothing_arrived(self, hung_up: bool) -> bool:
        """True if nothing was sent, or if the other side closed cleanly without acknowledging any of it.

        A clean close acknowledges every byte that was received. After a reset, bytes that were sent may have arrived.
        """
        acknowledged, sent = _counts(self._socket)
        return sent == self._sent or (hung_up and acknowledged == self._acknowledged)

    def close(self) -> None:
        self._socket.close()
