"""The web workers and the sockets on which they listen."""

import errno
import ipaddress
import resource
import socket
import sys
import time
from contextlib import suppress
from functools import partial
from importlib import import_module

import uvicorn
from django.conf import settings
from django.core.management import CommandError

from console.runtime import streams
from console.server.launcher.protocol import Protocol
from console.server.launcher.supervisor import Child, Pulse

BACKLOG = 4096
DRAIN_S = 65  # the longest default timeout of a skill, and time to write its result
STUCK_S = 20
# While a thread does heavy work, the event loop must wait for Python's interpreter lock (the GIL) after each read or
# write. This is the longest such wait.
SWITCH_INTERVAL_S = 0.0005


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, pulse: Pulse) -> None:
        super().__init__(config)
        self._pulse = pulse

    async def on_tick(self, counter: int) -> bool:
        self._pulse.beat()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._pulse.rest()
        streams.closing.set()
        await super().shutdown(sockets)


class WebWorkers:
    """The supervisor keeps the sockets open, so connections queue while a dead worker is replaced."""

    def __init__(self, host: str, port: int, count: int) -> None:
        self.count = count
        self.sockets = _listen(host, port, count)
        bound, port = self.sockets[0].getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.on_loopback = address.is_loopback
        if address.is_unspecified:
            host = "127.0.0.1" if address.version == 4 else "::1"
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def children(self) -> list[Child]:
        import_module(settings.ROOT_URLCONF)
        config = uvicorn.Config(
            "console.asgi:application",
            loop="uvloop",
            http=Protocol,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=bool(settings.PROXY_URL),
            forwarded_allow_ips=settings.TRUSTED_PROXIES,
            backlog=BACKLOG,
            timeout_keep_alive=75,  # longer than proxies and clients wait, so that they hang up first
            timeout_graceful_shutdown=DRAIN_S,
        )
        config.load()
        return [self._child(config, number) for number in range(self.count)]

    def _child(self, config: uvicorn.Config, number: int) -> Child:
        pulse = Pulse()
        serve = partial(self._serve, config, number, pulse)
        return Child(f"web-{number + 1}", serve, DRAIN_S + 10, stuck_s=STUCK_S, pulse=pulse, beats_itself=True)

    def _serve(self, config: uvicorn.Config, number: int, pulse: Pulse) -> None:
        mine = self.sockets.pop(number % len(self.sockets))
        self.close()
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        _Server(config, pulse).run([mine])

    def close(self) -> None:
        for listener in self.sockets:
            listener.close()


def allow_many_connections() -> None:
    """Each call in flight holds two sockets, and the usual limit is 1,024 open files, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))


def _listen(host: str, port: int, count: int) -> list[socket.socket]:
    """On Linux each worker gets its own socket, among which the kernel spreads connections evenly."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    first = _claim(host, port, family)
    if sys.platform != "linux" or count == 1:
        return [first]
    # A socket with `reuse_port` could join another server's port unnoticed. The first socket was opened without it,
    # which proves that the port is free.
    address = first.getsockname()
    first.close()
    return [socket.create_server(address, family=family, backlog=BACKLOG, reuse_port=True) for _ in range(count)]


def _claim(host: str, port: int, family: socket.AddressFamily) -> socket.socket:
    deadline = time.monotonic() + 3  # the workers of a killed server need a moment to let go
    while True:
        try:
            return socket.create_server((host, port), family=family, backlog=BACKLOG)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise CommandError(f"Cannot listen on {host}, port {port}: {error}") from None
            if time.monotonic() > deadline:
                raise CommandError(
                    f"Port {port} is in use. Stop what uses it, or choose another with --port."
                ) from None
            time.sleep(0.1)
