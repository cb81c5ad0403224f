"""The one way in to the executors, which owns their sockets and processes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from skills_app.core.definition import (
    HttpExecutor,
    InstructionsExecutor,
    McpExecutor,
    PromptExecutor,
    PythonExecutor,
)
from skills_app.core.endpoint import Endpoint
from skills_app.core.redaction import Redactor
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Failure, Job, Output
from skills_app.executors.instructions import read_instructions
from skills_app.executors.link import Link
from skills_app.executors.prompt import run_prompt
from skills_app.executors.python import LoadFiles, PythonPool

_RETRY_PAUSE_S = 0.05
# Longer than any call, so that editing a connection cuts none short.
_RETIRE_S = 1200


class Executors:
    def __init__(self, load_files: LoadFiles) -> None:
        self._load_files = load_files
        self._python = PythonPool(load_files)
        self._links: dict[str, Link] = {}
        self._retiring: dict[Link, asyncio.Task[None]] = {}

    async def run(self, job: Job) -> Output:
        """Raises `Failure`. Cancelling it abandons the request, or kills the process."""
        links = {name: self._named(job, name) for name in job.definition.connections}
        try:
            output = await self._dispatch(job, links)
        except Failure as failure:
            if mask := _token_mask(links):
                failure.error = replace(
                    failure.error, message=mask(failure.error.message), action=mask(failure.error.action)
                )
                failure.raw = mask(failure.raw)
            raise
        mask = _token_mask(links)
        return Output(mask(output.value), mask(output.raw)) if mask else output

    def link(self, endpoint: Endpoint) -> Link:
        link = self._links.get(endpoint.name)
        if link and (link.endpoint is endpoint or link.endpoint == endpoint):
            link.endpoint = endpoint
            return link
        if link:
            self._retiring[link] = asyncio.create_task(self._retire(link))
        link = self._links[endpoint.name] = Link(endpoint)
        return link

    async def close(self) -> None:
        for task in self._retiring.values():
            task.cancel()
        links = [*self._links.values(), *self._retiring]
        self._links, self._retiring = {}, {}
        await asyncio.gather(self._python.close(), *(link.close() for link in links))

    async def _retire(self, link: Link) -> None:
        await asyncio.sleep(_RETIRE_S)
        await link.close()
        del self._retiring[link]

    def _named(self, job: Job, name: str) -> Link:
        if name not in job.connections:
            raise failures.executor(Text("No connection is called {name}.", name=name))
        return self.link(job.connections[name])

    async def _dispatch(self, job: Job, links: Mapping[str, Link]) -> Output:
        match executor := job.definition.executor:
            case HttpExecutor():
                return await _retrying_queries(links[executor.connection].http().run, job, executor)
            case McpExecutor():
                return await _retrying_queries((await links[executor.connection].mcp(job.delivery)).run, job, executor)
            case PromptExecutor():
                return await run_prompt(await links[executor.connection].model(job.delivery), job, executor)
            case PythonExecutor():
                return await self._python.run(job, {name: await _for_code(link, job) for name, link in links.items()})
            case InstructionsExecutor():
                return read_instructions(job, await self._load_files(job.bundle) if job.bundle else {})
        raise TypeError(f"the pipeline runs {executor.type} skills itself")


async def _retrying_queries(run: Callable[[Job, Any], Awaitable[Output]], job: Job, executor: Any) -> Output:
    if not job.definition.is_action:
        with contextlib.suppress(failures.Transient):
            return await run(job, executor)
        job.delivery.waited = True
        await asyncio.sleep(_RETRY_PAUSE_S)
    return await run(job, executor)


async def _for_code(link: Link, job: Job) -> dict[str, Any]:
    headers = await link.credentials.headers(job.delivery)
    return {"url": link.endpoint.url, "headers": headers, "ca_certificate": link.endpoint.ca_certificate}


def _token_mask(links: Mapping[str, Link]) -> Callable[[Any], Any] | None:
    """The pipeline masks the secrets that are stored. Fetched tokens are known only here."""
    tokens = [token for link in links.values() for token in link.credentials.tokens]
    return Redactor((), tokens).for_model if tokens else None
