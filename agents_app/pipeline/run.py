"""The pipeline: resolve, precheck, confirm, log, execute, clip, log."""

import asyncio
import logging
from collections.abc import Sequence

from agents_app import background
from agents_app.call_log.writer import call_log
from agents_app.isolation import rate_limits
from agents_app.live import snapshots
from agents_app.pipeline import outcomes, stored
from agents_app.pipeline.admit import StepOf, admit
from agents_app.pipeline.execute import execute
from agents_app.pipeline.flight import Flight
from agents_app.pipeline.messages import Answer, CallRequest
from agents_app.pipeline.rows import opening_row, state_row
from agents_app.pipeline.workflow import Resume, Workflow
from agents_app.snapshot import Snapshot
from skills_app.core.call import CallError, Status
from skills_app.core.errors import Refusal, TooLarge
from skills_app.core.text import Text
from skills_app.executors.failures import TRY_LATER

logger = logging.getLogger(__name__)

MAX_BATCH = 128


async def call(request: CallRequest) -> Answer:
    """Must not be cancelled. uvicorn lets a request run on when its client hangs up; Django and MCP's SDK do not."""
    await _count([request])
    return await _answer(request)


async def batch(requests: Sequence[CallRequest]) -> list[Answer]:
    """One agent's calls, run at once and answered in order."""
    if len(requests) > MAX_BATCH:
        raise TooLarge(Text("A batch holds at most {limit} calls.", limit=MAX_BATCH))
    if not requests:
        return []
    await _count(requests)
    if requests[0].key:
        await stored.first_uses(requests)  # A batch that is refused for one key must not run its other items.
    tasks = [background.calls.spawn(_answer(request)) for request in requests]
    results = await asyncio.shield(asyncio.gather(*tasks, return_exceptions=True))
    # With a key, or if nothing ran, the application can simply send the batch again.
    repeatable = bool(requests[0].key) or all(isinstance(result, Refusal) for result in results)
    answers = []
    for request, result in zip(requests, results, strict=True):
        if isinstance(result, Refusal) and not repeatable:
            error = CallError(result.code, result.message, TRY_LATER)
            result = Answer("", request.id, request.skill, status=Status.REJECTED, error=error)
        if isinstance(result, BaseException):
            raise result
        answers.append(result)
    return answers


async def _count(requests: Sequence[CallRequest]) -> None:
    if limit := _rate_limit(snapshots.current, requests[0]):
        await rate_limits.count(requests[0].caller.agent, limit, len(requests))


def _rate_limit(snapshot: Snapshot, request: CallRequest) -> int | None:
    agent = snapshot.agents.get(request.caller.agent)
    return agent.rate_limit if agent and request.channel != "playground" else None


async def _answer(request: CallRequest) -> Answer:
    flight = await _fly(request, None)
    return flight.answer if flight else await stored.replay(request)


async def _step(request: CallRequest, within: StepOf) -> Flight:
    flight = await _fly(request, within)
    assert flight is not None  # A step has no key, so it is never a repeat.
    return flight


async def _fly(request: CallRequest, within: StepOf | None) -> Flight | None:
    """None if a call with this Idempotency-Key is already in the log."""
    snapshot = snapshots.current
    flight = await admit(snapshot, request, within)
    declined = await call_log.open(opening_row(flight, snapshot.revision))
    if declined and declined.cause == "stale":
        counted = within or _rate_limit(snapshot, request)
        # This snapshot holds every change made before the call began, so a still newer one need not stop it.
        snapshot = await snapshots.catch_up(declined.revision)
        if not counted:  # The change may have been a new rate limit.
            await _count([request])
        flight = await admit(snapshot, request, within)
        declined = await call_log.open(opening_row(flight, None))
    if declined and declined.cause == "looping":
        flight.refuse(outcomes.looping(request.skill))
        flight.answer.confirmation = None
        declined = await call_log.open(opening_row(flight, None))
    if declined:
        return None
    await carry_out(snapshot, flight)
    return flight


async def carry_out(snapshot: Snapshot, flight: Flight, resume: Resume | None = None) -> None:
    """Run a call whose row says that it is running, and write how it ended."""
    answer = flight.answer
    if answer.status is Status.RUNNING:
        if flight.definition.steps:
            await Workflow(snapshot, flight, _step).run(resume)
        else:
            await execute(snapshot, flight)
        await call_log.finish(state_row(flight))
    if logger.isEnabledFor(logging.INFO):
        facts = {name: getattr(answer, name) for name in ("call_id", "skill", "version", "status")}
        logger.info("call", extra=facts | {"agent": flight.request.caller.agent, "duration_ms": flight.duration_ms})
