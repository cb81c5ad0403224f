"""HTTP exchanges on aiohttp's pool of sockets, without its session.

A session adds cookies, redirects, timeouts and a second try of a PUT or a DELETE whose connection broke. A call must
have none of them, the last has no switch, and passing through them all is a fourteenth of a call's work.
"""

import asyncio
import ssl
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

# Below the five seconds after which Apache, Node and uvicorn close an idle socket. An action written
# to a socket that is just closing would have an unknown outcome.
_KEEP_ALIVE_S = 4
_NO_TIMEOUT = aiohttp.ClientTimeout()


class Sockets:
    def __init__(self, tls: ssl.SSLContext, proxy: str | None) -> None:
        # The pipeline caps concurrent calls and enforces their timeouts.
        self._connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=tls)
        self._loop, self._proxy = asyncio.get_running_loop(), URL(proxy) if proxy else None

    async def exchange(self, method: str, url: URL, headers: CIMultiDict[str], body: Any) -> aiohttp.ClientResponse:
        """Returns once the answer's head has come. Read its body inside `async with`, which frees the socket."""
        request = aiohttp.ClientRequest(method, url, headers=headers, data=body, proxy=self._proxy, loop=self._loop)
        connection, answer = await self._connector.connect(request, [], _NO_TIMEOUT), None
        try:
            assert connection.protocol is not None
            connection.protocol.set_response_params(skip_payload=method == "HEAD", read_until_eof=True)
            answer = await request.send(connection)
            return await answer.start(connection)
        except BaseException:
            if answer is not None:
                answer.close()
            connection.close()
            raise

    async def close(self) -> None:
        await self._connector.close()
