"""The client for asyncio."""

import asyncio
import inspect
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, Unpack

import httpx2

from agent_skills_client.base import BaseClient
from agent_skills_client.steps import Flow, Step, T
from agent_skills_client.values import Call, File, Format, Handler, OnProgress, Scope


class AsyncClient(BaseClient):
    """`Client`, with each request awaited. Local functions and the confirm callback may be async or not."""

    @cached_property
    def http(self) -> httpx2.AsyncClient:
        """The HTTP client. Assign your own to use a proxy or a private certificate authority."""
        return httpx2.AsyncClient()

    async def tools(self, format: Format = "openai", **scope: Unpack[Scope]) -> list[Any]:
        return list((await self._run(self._lists.get(format, self._scope(scope))))["tools"])

    async def prompt(self, **scope: Unpack[Scope]) -> str:
        return str((await self._run(self._lists.get("prompt", self._scope(scope))))["prompt"])

    async def select(
        self,
        message: str,
        limit: int | None = None,
        *,
        groups: Sequence[str] = (),
        tags: Sequence[str] = (),
        max_tokens: int | None = None,
        format: Format = "openai",
        **scope: Unpack[Scope],
    ) -> list[Any]:
        return list(await self._run(self._select(message, limit, groups, tags, max_tokens, format, scope)))

    async def execute(
        self,
        tool_calls: Iterable[Any] | None,
        *,
        message: str = "",
        idempotency_key: str | None = None,
        images: bool = True,
        **scope: Unpack[Scope],
    ) -> list[Any]:
        return await self._run(self._calls.batch(tool_calls, message, idempotency_key, self._scope(scope), images))

    async def call(
        self,
        skill: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        message: str = "",
        idempotency_key: str | None = None,
        wait: bool = True,
        **scope: Unpack[Scope],
    ) -> Call:
        return await self._run(self._calls.one(skill, arguments, message, idempotency_key, self._scope(scope), wait))

    async def confirm(self, call_id: str, approve: bool, **scope: Unpack[Scope]) -> Call:
        return await self._run(self._calls.decide(call_id, approve, self._scope(scope)))

    async def resume(self, call_id: str, **scope: Unpack[Scope]) -> Call:
        return await self._run(self._calls.resume(call_id, self._scope(scope)))

    async def wait(
        self,
        call_id: str,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **scope: Unpack[Scope],
    ) -> Call:
        return await self._run(self._calls.wait(call_id, timeout, on_progress, self._scope(scope)))

    async def cancel(self, call_id: str, **scope: Unpack[Scope]) -> Call:
        return await self._run(self._calls.cancel(call_id, self._scope(scope)))

    async def download(self, file: File, **scope: Unpack[Scope]) -> bytes:
        return await self._run(self._calls.download(file, self._scope(scope)))

    async def read_result(
        self, call_id: str, path: str = "", offset: int = 0, **scope: Unpack[Scope]
    ) -> dict[str, Any]:
        return dict(await self._run(self._calls.read_result(call_id, path, offset, self._scope(scope))))

    async def feedback(self, call_id: str, good: bool, note: str = "", **scope: Unpack[Scope]) -> None:
        await self._run(self._calls.feedback(call_id, good, note, self._scope(scope)))

    async def add_temporary_skill(self, conversation: str, definition: Mapping[str, Any], ttl_s: int = 3600) -> None:
        await self._run(self._add_temporary(conversation, definition, ttl_s))

    async def register_skill(
        self, name: str, description: str, parameters: Mapping[str, Any], handler: Handler, **fields: Any
    ) -> None:
        await self._run(self._register(name, description, parameters, handler, fields))

    async def get_skill_definitions(self, **scope: Unpack[Scope]) -> list[Any]:
        return await self.tools("openai", **scope)

    async def call_skill(
        self, name: str, arguments: Mapping[str, Any] | str | None = None, **scope: Unpack[Scope]
    ) -> Any:
        return (await self.call(name, arguments, **scope)).for_model()

    async def close(self) -> None:
        await self.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _run(self, flow: Flow[T]) -> T:
        resume, outcome = flow.send, None
        while True:
            try:
                step = resume(outcome)
            except StopIteration as end:
                result: T = end.value
                return result
            try:
                resume, outcome = flow.send, await self._take(step)
            except Exception as error:
                resume, outcome = flow.throw, error

    async def _take(self, step: Step) -> Any:
        if isinstance(step, httpx2.Request):
            return await self.http.send(step)
        if not callable(step):
            return await asyncio.sleep(step)
        # A blocking function gets a thread, so that it cannot stall the event loop.
        outcome = step() if inspect.iscoroutinefunction(step) else await asyncio.to_thread(step)
        return await outcome if inspect.isawaitable(outcome) else outcome
