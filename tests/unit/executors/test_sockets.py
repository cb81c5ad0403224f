"""What a session would otherwise see to: a proxy's tunnel, and answers whose end is not stated."""

import asyncio
import gzip
import ssl

import pytest
from multidict import CIMultiDict
from yarl import URL

from skills_app.executors.base import Delivery
from skills_app.executors.http.sockets import Sockets
from tests.system.executors.test_credentials import self_signed

PACKED = gzip.compress(b"packed", mtime=0)


@pytest.mark.parametrize(
    ("method", "answer", "body"),
    [
        ("HEAD", b"Content-Length: 5\r\n\r\n", b""),
        ("GET", b"Connection: close\r\n\r\nuntil the end", b"until the end"),
        ("GET", b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%b" % (len(PACKED), PACKED), b"packed"),
    ],
    ids=["head", "closed", "gzip"],
)
def test_an_answer_is_read_whole_through_a_proxy_with_a_password(tmp_path, method, answer, body):
    certificate, context = self_signed(tmp_path)
    heads = []

    async def proxy_and_downstream(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await writer.start_tls(context)
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n" + answer)
        writer.close()

    async def ask():
        async with await asyncio.start_server(proxy_and_downstream, "127.0.0.1", 0) as server:
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            sockets = Sockets(ssl.create_default_context(cadata=certificate), f"http://a:b@{address}")
            url, headers = URL(f"https://{address}/x"), CIMultiDict({"X-Key": "hush"})
            async with await sockets.exchange(method, url, headers, None, Delivery()) as response:
                read = await response.read()
            await sockets.close()
            return read

    assert asyncio.run(ask()) == body
    tunnel, request = heads
    assert b"Proxy-Authorization: Basic YTpi" in tunnel and b"hush" not in tunnel
    assert b"hush" in request and b"YTpi" not in request
