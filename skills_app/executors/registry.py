"""Sends each job to its executor, and keeps the executors' sockets and processes between jobs."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from skills_app import tracing
from skills_app.connections.client import ConnectionClient
from skills_app.connections.credentials import Credentials
from skills_app.core.calls.files import with_text
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import (
    LONG_S,
    HttpExecutor,
    InstructionsExecutor,
    McpExecutor,
    PromptExecutor,
    PythonExecutor,
)
from skills_app.core.masking.masker import Masker
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import LARGE_BYTES, NO_HOOKS, Failure, Hooks, Job, Output
from skills_app.executors.instructions import read_instructions
from skills_app.executors.prompt import run_prompt
from skills_app.executors.python.executor import LoadFiles, PythonPool
from skills_app.executors.spans import run_traced
from skills_app.offload import threads
from skills_app.offload.large_answers import Room

_RETRY_PAUSE_S = 0.05
# After a connection is edited, its old client stays open this long, or longer if a long job still uses it.
_RETIRE_S = 1200


class Executors:
    def __init__(self, load_files: LoadFiles, hooks: Hooks = NO_HOOKS) -> None:
        self._load_files, self._hooks = load_files, hooks
        self._python = PythonPool(load_files)
        self._clients: dict[str, ConnectionClient] = {}
        self._retiring: dict[ConnectionClient, asyncio.Task[None]] = {}
        self._long_jobs: Counter[ConnectionClient] = Counter()

    async def run(self, job: Job) -> Output:
        """Raises `Failure`. Cancelling it abandons the request, or kills the process."""
        clients = {name: self._named(job, name) for name in job.definition.connections}
        if job.listener:
            job.listener.without_tokens = partial(_without_tokens, job, clients)
        if is_long := job.definition.timeout_s > LONG_S:
            self._long_jobs.update(clients.values())
        room = job.delivery.room = Room(job.caller.agent)
        try:
            if tracing.tracer:
                output = await run_traced(tracing.tracer, job, partial(self._dispatch, job, clients))
            else:
                output = await self._dispatch(job, clients)
        except Failure as failure:
            if mask := _token_mask(job, clients):
                failure.error = replace(
                    failure.error, message=mask(failure.error.message), action=mask(failure.error.action)
                )
                failure.raw, failure.files = mask(failure.raw), [with_text(file, mask) for file in failure.files]
            raise
        finally:
            room.give_up()
            if is_long:
                self._long_jobs -= Counter(clients.values())
        mask = _token_mask(job, clients)
        if mask and output.size > LARGE_BYTES:
            await threads.in_thread(job.caller.agent, _mask_output, output, mask)
        elif mask:
            _mask_output(output, mask)
        return output

    async def cancel(self, job: Job) -> None:
        """Ask an HTTP system to stop the job that it has accepted, if the skill says that it can."""
        if isinstance(executor := job.definition.executor, HttpExecutor) and executor.poll and executor.poll.cancel:
            await self._named(job, executor.connection).http().cancel(job)

    def client(self, connection: UnsealedConnection) -> ConnectionClient:
        client = self._clients.get(connection.name)
        if client and (client.connection is connection or client.connection == connection):
            client.connection = connection
            return client
        if client:
            self._retire(client)
        client = self._clients[connection.name] = ConnectionClient(connection, self._hooks)
        return client

    def follow(self, connections: Mapping[str, UnsealedConnection]) -> None:
        """Retire the clients of connections that were changed or deleted, even if no further call comes."""
        for name, client in list(self._clients.items()):
            if connections.get(name) != client.connection:
                self._retire(self._clients.pop(name))

    async def close(self) -> None:
        for task in self._retiring.values():
            task.cancel()
        clients = [*self._clients.values(), *self._retiring]
        self._clients, self._retiring = {}, {}
        await asyncio.gather(self._python.close(), *(client.close() for client in clients))

    def _retire(self, client: ConnectionClient) -> None:
        client.stop_processes()
        self._retiring[client] = asyncio.create_task(self._close_later(client))

    async def _close_later(self, client: ConnectionClient) -> None:
        await asyncio.sleep(_RETIRE_S)
        while self._long_jobs[client]:  # noqa: ASYNC110
            await asyncio.sleep(_RETIRE_S)
        await client.close()
        del self._retiring[client]

    def _named(self, job: Job, name: str) -> ConnectionClient:
        if name not in job.connections:
            raise failures.executor(Text("No connection is called {name}.", name=name))
        if job.connections[name].auth != "shared" and name not in job.bearers:
            raise failures.executor(Text("{connection} acts as the user, and has no token.", connection=name))
        return self.client(job.connections[name])

    async def _dispatch(self, job: Job, clients: Mapping[str, ConnectionClient]) -> Output:
        match executor := job.definition.executor:
            case HttpExecutor():
                return await _retrying_queries(clients[executor.connection].http().run, job, executor)
            case McpExecutor():
                return await _retrying_queries(
                    (await clients[executor.connection].mcp(job.delivery)).run, job, executor
                )
            case PromptExecutor():
                return await run_prompt(await clients[executor.connection].model(job.delivery), job, executor)
            case PythonExecutor():
                return await self._python.run(
                    job, {name: await _connection_for_code(client, job) for name, client in clients.items()}
                )
            case InstructionsExecutor():
                return read_instructions(job, await self._load_files(job.bundle) if job.bundle else {})
        raise TypeError(f"the pipeline runs {executor.type} skills itself")


async def _retrying_queries(run: Callable[[Job, Any], Awaitable[Output]], job: Job, executor: Any) -> Output:
    if not job.definition.is_action and not job.url:
        try:
            return await run(job, executor)
        except failures.Transient:
            job.delivery.waited = True
        await asyncio.sleep(_RETRY_PAUSE_S)
    return await run(job, executor)


async def _connection_for_code(client: ConnectionClient, job: Job) -> dict[str, Any]:
    bearer = job.bearers.get(client.connection.name)
    headers = await (Credentials(client.connection, bearer) if bearer else client.credentials).headers(job.delivery)
    return client.connection.model_dump(include={"url", "query", "ca_certificate"}) | {"headers": headers}


def _mask_output(output: Output, mask: Callable[[Any], Any]) -> None:
    output.value, output.raw, output.notes = mask(output.value), mask(output.raw), mask(output.notes)
    output.remark, output.files = mask(output.remark), [with_text(file, mask) for file in output.files]


def _token_mask(job: Job, clients: Mapping[str, ConnectionClient]) -> Callable[[Any], Any] | None:
    """Masks OAuth tokens. The pipeline masks a connection's stored secrets, but never sees its tokens."""
    tokens: list[str] = []
    for client in clients.values():
        tokens += client.credentials.tokens
    if job.bearers:
        tokens += [token for bearer in job.bearers.values() for token in (bearer.token, *bearer.others)]
    return Masker((), tokens).for_model if tokens else None


def _without_tokens(job: Job, clients: Mapping[str, ConnectionClient], value: Any) -> Any:
    mask = _token_mask(job, clients)
    return mask(value) if mask else value
