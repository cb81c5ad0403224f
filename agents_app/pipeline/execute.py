"""Runs one skill that is not a workflow, within its time and its connection's cap."""

import asyncio
import contextlib
import logging
import time
from dataclasses import replace

from msgspec import Struct

from agents_app import database
from agents_app.background import chores
from agents_app.call_log.writer import call_log
from agents_app.isolation import slots
from agents_app.pipeline import outcomes
from agents_app.pipeline.flight import Flight
from agents_app.pipeline.rows import state_row
from agents_app.selection import finder
from agents_app.snapshot import Snapshot
from skills_app.core.call import CallError, Status
from skills_app.executors.base import Failure, Job, Output
from skills_app.executors.failures import TRY_LATER
from skills_app.executors.registry import Executors
from skills_app.models import Bundle

logger = logging.getLogger(__name__)

# How long a timed-out action's request stays open, in case its true result still comes.
LINGER_S = 120


async def _load_files(digest: str) -> dict[str, bytes]:
    return await database.in_thread(Bundle(digest=digest).contents)


executors = Executors(_load_files)


class _Attempt(Struct):
    snapshot: Snapshot
    flight: Flight
    sent: bool = False

    async def run(self) -> Output | Failure:
        try:
            return await self._run()
        except Failure as failure:
            return failure
        except Exception:
            logger.exception("An executor crashed", extra={"call_id": self.flight.answer.call_id})
            return Failure(outcomes.CRASHED, uncertain=self.sent)

    async def _run(self) -> Output:
        job = _job(self.snapshot, self.flight)
        if self.flight.tool is finder.TOOL:
            client_run = self.flight.request.channel != "mcp"
            return Output(await finder.find(self.snapshot, job.caller, job.arguments, client_run=client_run))
        caps = [(name, end.max_concurrent) for name, end in job.connections.items() if end.max_concurrent]
        if not caps:
            self.sent = True
            return await executors.run(job)
        async with contextlib.AsyncExitStack() as held:
            for name, cap in sorted(caps):
                await held.enter_async_context(slots.hold(name, cap))
            self.sent = True
            return await executors.run(job)


async def execute(snapshot: Snapshot, flight: Flight) -> None:
    definition, attempt, started = flight.definition, _Attempt(snapshot, flight), time.perf_counter()
    lingers = definition.is_action and definition.executor.type in ("http", "mcp")
    task = chores.spawn(attempt.run()) if lingers else None
    try:
        async with asyncio.timeout(flight.time_left_s):
            outcome = await (asyncio.shield(task) if task else attempt.run())
    except TimeoutError:
        outcome = Failure(outcomes.timed_out(definition, attempt.sent and definition.is_action), uncertain=attempt.sent)
        if task and attempt.sent:
            chores.spawn(_catch_late(flight, task, started))
        elif task:
            task.cancel()
    conclude(flight, outcome)
    flight.duration_ms = (time.perf_counter() - started) * 1000


def conclude(flight: Flight, outcome: Output | Failure) -> None:
    if isinstance(outcome, Output):
        flight.succeed(outcome.value, outcome.raw)
        return
    error = CallError(**flight.redactor.for_model(outcome.error.body()))
    if outcome.uncertain and flight.definition.is_action:
        code = error.code if error.code == "SKILL_TIMEOUT" else "INTERRUPTED"
        flight.end(Status.UNKNOWN, replace(error, code=code, action=outcomes.CHECK_FIRST))
    else:
        flight.end(outcome.status, error)
    flight.raw_result, flight.fault = outcome.raw, outcome.fault


async def _catch_late(flight: Flight, task: asyncio.Task[Output | Failure], started: float) -> None:
    try:
        outcome = await asyncio.wait_for(task, LINGER_S)
    except TimeoutError:
        return
    if isinstance(outcome, Output) or not outcome.uncertain:
        conclude(flight, outcome)
        flight.duration_ms = (time.perf_counter() - started) * 1000
        await call_log.finish(state_row(flight))


def _job(snapshot: Snapshot, flight: Flight) -> Job:
    definition, request = flight.definition, flight.request
    try:
        connections = {name: snapshot.connections[name] for name in definition.connections}
    except KeyError as missing:
        message = f"The connection {missing} cannot be used."
        raise Failure(CallError("EXECUTOR_ERROR", message, TRY_LATER)) from None
    bundle = flight.tool.bundle if flight.tool else None
    arguments = flight.arguments or {}
    return Job(flight.answer.call_id, definition, arguments, request.caller, connections, bundle, request.traceparent)
