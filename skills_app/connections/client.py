"""The HTTP, MCP and model clients that one worker keeps open for one connection."""

from __future__ import annotations

import asyncio
import gc
import importlib
from typing import TYPE_CHECKING

from skills_app.connections.credentials import Credentials
from skills_app.connections.openai_api import check_model, openai_client
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.executors import failures
from skills_app.executors.base import NO_HOOKS, Delivery, Hooks
from skills_app.executors.http.executor import HttpPool

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from skills_app.executors.mcp.executor import Upstream

CHECK_TIMEOUT_S = 10
_loaded: set[str] = set()


async def load(module: str, delivery: Delivery | None = None) -> None:
    """Import a large package when it is first needed, in a thread, so that other calls go on meanwhile."""
    if module not in _loaded:
        if delivery:
            delivery.waited = True
        await asyncio.to_thread(importlib.import_module, module)
        gc.freeze()  # Or every full garbage collection would pause all calls to go through the library's objects.
        _loaded.add(module)


class ConnectionClient:
    def __init__(self, connection: UnsealedConnection, hooks: Hooks = NO_HOOKS) -> None:
        self._hooks = hooks
        self.connection = connection
        self.credentials = Credentials(connection)
        self._http: HttpPool | None = None
        self._mcp: Upstream | None = None
        self._model: AsyncOpenAI | None = None

    def http(self) -> HttpPool:
        self._http = self._http or HttpPool(self.credentials)
        return self._http

    async def mcp(self, delivery: Delivery | None = None) -> Upstream:
        await load("skills_app.executors.mcp.executor", delivery)
        from skills_app.executors.mcp.executor import Upstream

        self._mcp = self._mcp or Upstream(self.credentials, self._hooks)
        return self._mcp

    async def model(self, delivery: Delivery | None = None) -> AsyncOpenAI:
        await load("openai.resources.chat", delivery)
        await self.credentials.headers(delivery)
        self._model = self._model or openai_client(self.connection, self.credentials)
        return self._model

    def stop_processes(self) -> None:
        if self._mcp:
            self._mcp.stop_processes()

    async def close(self) -> None:
        for client in (self._http, self._mcp, self._model):
            if client:
                await client.close()


async def check(connection: UnsealedConnection, hooks: Hooks = NO_HOOKS) -> None:
    """Raises `Failure` unless the system answers and accepts the credentials. It opens new sockets to find out."""
    if connection.kind == "mcp":
        await load("skills_app.executors.mcp.executor")
        from skills_app.executors.mcp.executor import list_tools

        await list_tools(connection, hooks, CHECK_TIMEOUT_S)
        return
    await hooks.wait_turn()
    client = ConnectionClient(connection)
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_S):
            if connection.kind == "openai":
                await check_model(await client.model(), connection)
            else:
                await client.http().check()
    except TimeoutError:
        raise failures.unreachable(connection, f"no answer within {CHECK_TIMEOUT_S} s") from None
    finally:
        await client.close()
