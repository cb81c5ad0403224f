"""HTTP exchanges on aiohttp's pool of sockets, without its session.

A session adds cookies, redirects, timeouts and a second try of a PUT or a DELETE whose connection broke. A call must
have none of them, the last has no switch, and passing through them all is a fourteenth of a call's work.
"""

import asyncio
import ssl
import time
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from skills_app.connections.tcp import SocketWatch
from skills_app.executors.base import Delivery

# Below the five seconds after which Apache, Node and uvicorn close an idle socket.
_KEEP_ALIVE_S = 4
# A socket that takes longer than this to open has kept the call waiting.
PROMPT_CONNECT_S = 0.05
_NO_TIMEOUT = aiohttp.ClientTimeout()


class NotRead(Exception):
    """The other side had closed a kept-alive socket before the request reached it."""


class Sockets:
    def __init__(self, tls: ssl.SSLContext, proxy: str | None) -> None:
        # The pipeline caps concurrent calls and enforces their timeouts.
        self._connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=tls)
        self._loop, self._proxy = asyncio.get_running_loop(), URL(proxy) if proxy else None

    async def exchange(
        self, method: str, url: URL, headers: CIMultiDict[str], body: Any, delivery: Delivery, watch: bool = False
    ) -> aiohttp.ClientResponse:
        """Returns once the answer's head has come. Read its body inside `async with`, which frees the socket.

        With `watch`, raises `NotRead` in place of a broken connection's error where TCP proves it.
        """
        request = aiohttp.ClientRequest(method, url, headers=headers, data=body, proxy=self._proxy, loop=self._loop)
        asked_at = time.monotonic()
        connection, answer, watched = await self._connector.connect(request, [], _NO_TIMEOUT), None, None
        try:
            if time.monotonic() - asked_at > PROMPT_CONNECT_S:
                delivery.waited = True
            watched = SocketWatch.of(connection.transport) if watch else None
            await delivery.begin()
            assert connection.protocol is not None
            connection.protocol.set_response_params(skip_payload=method == "HEAD", read_until_eof=True)
            answer = await request.send(connection)
            return await answer.start(connection)
        except BaseException as error:
            if answer is not None:
                answer.close()
            connection.close()
            hung_up = isinstance(error, aiohttp.ServerDisconnectedError)
            if watched and isinstance(error, aiohttp.ClientConnectionError) and watched.nothing_arrived(hung_up):
                delivery.sent = False
                raise NotRead from error
            raise
        finally:
            if watched:
                watched.close()

    async def close(self) -> None:
        await self._connector.close()
