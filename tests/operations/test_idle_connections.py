"""The server's protocol, under a real uvicorn whose patience with an idle connection is short."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from starlette.responses import Response

from console.server.launcher.protocol import Protocol


async def slow(scope, receive, send):
    await asyncio.sleep(0.5)
    await Response("late")(scope, receive, send)


async def heard_until_closed():
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(
        uvicorn.Config(slow, http=Protocol, lifespan="off", log_config=None, timeout_keep_alive=0.1)
    )
    serving = asyncio.create_task(server.serve([listener]))
    reader, writer = await asyncio.open_connection(*listener.getsockname())
    writer.write(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 2)
    try:
        return await asyncio.wait_for(reader.read(), 30)
    finally:
        writer.close()
        server.should_exit = True
        await serving


def test_a_connection_is_closed_when_idle_and_never_while_it_waits():
    with ThreadPoolExecutor(1) as thread:  # The browser's driver may hold this thread's event loop.
        assert thread.submit(asyncio.run, heard_until_closed()).result().count(b"late") == 2
