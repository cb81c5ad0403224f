"""The server's HTTP protocol under a real uvicorn. These fail if the parts of uvicorn that it overrides change."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import uvicorn
from starlette.responses import Response

from console.server.launcher.protocol import Protocol


async def slow(scope, receive, send):
    await asyncio.sleep(0.5)
    await Response("late")(scope, receive, send)


def heard_until_closed(requests, app, protocol=Protocol):
    async def ask():
        listener = socket.create_server(("127.0.0.1", 0))
        config = uvicorn.Config(app, http=protocol, lifespan="off", log_config=None, timeout_keep_alive=0.1)
        server = uvicorn.Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(requests)
        try:
            return await asyncio.wait_for(reader.read(), 30)
        finally:
            writer.close()
            server.should_exit = True
            await serving

    with ThreadPoolExecutor(1) as thread:  # The browser's driver may hold this thread's event loop.
        return thread.submit(asyncio.run, ask()).result()


def test_a_connection_is_closed_when_idle_and_never_while_it_waits():
    assert heard_until_closed(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 2, slow).count(b"late") == 2


def test_a_head_and_its_body_leave_in_one_write():
    transports = []

    class Watched(Protocol):
        def connection_made(self, transport):
            transports.append(Mock(wraps=transport))
            super().connection_made(transports[0])

    heard = heard_until_closed(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", Response("whole"), Watched)
    assert heard.endswith(b"\r\n\r\nwhole")
    assert transports[0].write.call_count + transports[0].writelines.call_count == 1


def test_the_answer_to_a_head_request_does_not_wait_for_a_body():
    requests = b"HEAD / HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n"
    heard = heard_until_closed(requests, Response("whole"))
    assert (heard.count(b"HTTP/1.1 200 OK"), heard.count(b"whole")) == (2, 1)
