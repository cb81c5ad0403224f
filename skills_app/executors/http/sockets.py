"""An aiohttp session that never repeats a request by itself, and records whether each was sent.

It follows no redirect, keeps no cookie and has no timeout, since the executor and the pipeline decide about those.
"""

import asyncio
import ssl
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from multidict import CIMultiDict
from yarl import URL

from skills_app.connections.tcp import SocketWatch
from skills_app.executors.base import Delivery

# Apache, Node and uvicorn close an idle socket after five seconds, so we stop reusing one before then.
_KEEP_ALIVE_S = 4
# If getting a socket takes longer than this, the call's access is checked again before the request is sent.
PROMPT_CONNECT_S = 0.05
_DEFAULT_HEADERS = {"User-Agent": "agent-skills", "Accept": "application/json, */*;q=0.5"}


class NotRead(Exception):
    """The other side had closed a kept-alive socket before the request reached it."""


class _Broken(Exception):
    """Wraps a broken connection's error, so that aiohttp's session does not see it and send the request again."""

    def __init__(self, error: aiohttp.ClientConnectionError) -> None:
        self.error = error


@dataclass(slots=True)
class _Exchange:
    delivery: Delivery
    wants_watch: bool
    watch: SocketWatch | None = None


# How `Sockets.exchange` tells the connector which request it is connecting for.
_exchange: ContextVar[_Exchange] = ContextVar("exchange")


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        """The session sends the request as soon as this returns, so this is where its delivery begins."""
        exchange, asked_at = _exchange.get(), time.monotonic()
        # Calls that share a commit of the log wake up together. Yield once, so that they all build their requests
        # before any is sent. That takes less processor time than building and sending by turns.
        await asyncio.sleep(0)
        connection = await super().connect(*args, **kwargs)
        try:
            if time.monotonic() - asked_at > PROMPT_CONNECT_S:
                exchange.delivery.waited = True
            if exchange.wants_watch:
                exchange.watch = SocketWatch.of(connection.transport)
            await exchange.delivery.begin()
        except BaseException:
            connection.close()
            raise
        return connection


async def _send_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a GET, a PUT or a DELETE whose connection broke, and has no setting to stop that."""
    try:
        return await send(request)
    except aiohttp.ClientConnectionError as error:
        raise _Broken(error) from None


class Sockets:
    def __init__(self, tls: ssl.SSLContext, proxy: str | None) -> None:
        self._session = aiohttp.ClientSession(
            connector=_Connector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=_DEFAULT_HEADERS,
            middlewares=(_send_once,),
            proxy=URL(proxy) if proxy else None,
            timeout=aiohttp.ClientTimeout(),
        )

    async def exchange(
        self, method: str, url: URL, headers: CIMultiDict[str], body: Any, delivery: Delivery, watch: bool = False
    ) -> aiohttp.ClientResponse:
        """Returns once the answer's head has come. Reading its whole body frees the socket, and so does closing it.

        With `watch`, a broken connection raises `NotRead` if TCP's byte counts prove that the request never arrived.
        """
        exchange = _Exchange(delivery, watch)
        token = _exchange.set(exchange)
        try:
            return await self._session.request(method, url, headers=headers, data=body, allow_redirects=False)
        except _Broken as broken:
            hung_up = isinstance(broken.error, aiohttp.ServerDisconnectedError)
            if exchange.watch and exchange.watch.nothing_arrived(hung_up):
                delivery.sent = False
                raise NotRead from broken.error
            raise broken.error from broken.error.__cause__
        finally:
            _exchange.reset(token)
            if exchange.watch:
                exchange.watch.close()

    async def close(self) -> None:
        await self._session.close()
