"""A child that is stuck is replaced, and a client that stalls is dropped."""

import asyncio
import os
import signal
import socket
import time
from contextlib import asynccontextmanager

import uvicorn

from console.server.launcher import protocol, supervisor
from tests.harness.waiting import wait_until


def test_a_stopped_child_is_replaced_and_a_running_one_is_not():
    stopped, running = children = [supervisor.Child(name, lambda: time.sleep(60)) for name in ("stopped", "running")]
    watcher = supervisor.Supervisor(children)
    watcher._revive()
    pids = [child.process.pid for child in children]
    try:
        wait_until(stopped.pulse.silent_s)  # It has beaten once.
        os.kill(pids[0], signal.SIGSTOP)
        stopped.stuck_s = 3 * supervisor.TICK_S
        wait_until(lambda: watcher._revive() or stopped.process.pid != pids[0])
        assert running.process.pid == pids[1]
    finally:
        for child in children:
            child.process.kill()
            child.process.join()


@asynccontextmanager
async def connected(app, **options):
    """A client's socket, and the server's connections."""
    config = uvicorn.Config(app, port=0, http=protocol.Protocol, lifespan="off", log_config=None, **options)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as client:
        serving = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.server_state.connections)
        try:
            yield client, server.server_state.connections
        finally:
            server.should_exit = server.force_exit = True
            await serving


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def test_a_client_that_stops_reading_is_dropped(monkeypatch):
    async def endless(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        for _ in range(64):
            await send({"type": "http.response.body", "body": bytes(2**20), "more_body": True})

    async def stall():
        async with connected(endless) as (client, connections):
            client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            await until(lambda: not connections)

    monkeypatch.setattr(protocol, "STALLED_S", 0.1)
    asyncio.run(stall())


def test_a_client_that_stops_sending_is_dropped():
    received = []

    async def read_all(scope, receive, send):
        while "http.disconnect" not in received:
            received.append((await receive())["type"])

    async def stall():
        async with connected(read_all, timeout_keep_alive=0.3) as (client, _):
            client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\nhalf")
            await until(lambda: "http.disconnect" in received)

    asyncio.run(stall())
