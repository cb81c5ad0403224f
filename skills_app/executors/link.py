"""Everything that one worker holds open for one connection."""

from __future__ import annotations

import asyncio
import importlib
from typing import TYPE_CHECKING

from skills_app.core.endpoint import Endpoint
from skills_app.executors import failures
from skills_app.executors.base import Delivery
from skills_app.executors.credentials import Credentials
from skills_app.executors.http import HttpPool
from skills_app.executors.model import check_model, openai_client

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from skills_app.executors.mcp import Upstream

CHECK_TIMEOUT_S = 10
_loaded: set[str] = set()


async def load(module: str, delivery: Delivery | None = None) -> None:
    """Import a large package when it is first needed, in a thread, so that other calls go on meanwhile."""
    if module not in _loaded:
        if delivery:
            delivery.waited = True
        await asyncio.to_thread(importlib.import_module, module)
        _loaded.add(module)


class Link:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.credentials = Credentials(endpoint)
        self._http: HttpPool | None = None
        self._mcp: Upstream | None = None
        self._model: AsyncOpenAI | None = None

    def http(self) -> HttpPool:
        self._http = self._http or HttpPool(self.credentials)
        return self._http

    async def mcp(self, delivery: Delivery | None = None) -> Upstream:
        await load("skills_app.executors.mcp", delivery)
        from skills_app.executors.mcp import Upstream

        self._mcp = self._mcp or Upstream(self.credentials)
        return self._mcp

    async def model(self, delivery: Delivery | None = None) -> AsyncOpenAI:
        await load("openai.resources.chat", delivery)
        await self.credentials.headers(delivery)
        self._model = self._model or openai_client(self.endpoint, self.credentials)
        return self._model

    async def close(self) -> None:
        for client in (self._http, self._mcp, self._model):
            if client:
                await client.close()


async def check(endpoint: Endpoint) -> None:
    """Raises `Failure` unless the system answers and accepts the credentials. It uses fresh sockets."""
    link = Link(endpoint)
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_S):
            if endpoint.kind == "mcp":
                await (await link.mcp()).tools()
            elif endpoint.kind == "openai":
                await check_model(await link.model(), endpoint)
            else:
                await link.http().check()
    except TimeoutError:
        raise failures.unreachable(endpoint, f"no answer within {CHECK_TIMEOUT_S} s") from None
    finally:
        await link.close()
