"""The demo's process: it serves the shop on loopback, seeds the store, and makes calls."""

import argparse
import asyncio
import os
import signal
import socket
from contextlib import suppress

import django
from aiohttp import web
from django.db import connections

from console.demo import shop, traffic
from console.demo.state import State, announce_ready


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="where the server listens")
    url = parser.parse_args().url
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    from console.demo import seeding

    state = State.load()
    listener = listen(state.port)
    seeding.seed(state, listener.getsockname()[1])
    connections.close_all()
    asyncio.run(serve(shop.application(seeding.shop_token()), listener, url, state.keys))


def listen(last_port: int) -> socket.socket:
    with suppress(OSError):
        return socket.create_server(("127.0.0.1", last_port))
    return socket.create_server(("127.0.0.1", 0))


async def serve(backend: web.Application, listener: socket.socket, url: str, keys: dict[str, str]) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    runner = web.AppRunner(backend, access_log=None, handler_cancellation=True, shutdown_timeout=0.2)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    with announce_ready():
        async with asyncio.TaskGroup() as tasks:
            calling = tasks.create_task(traffic.play(url, keys))
            await stopped.wait()
            calling.cancel()
    await runner.cleanup()


if __name__ == "__main__":
    main()
