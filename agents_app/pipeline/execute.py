"""Runs one skill that is not a workflow, within its timeout and its connections' limits."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import partial

from msgspec import structs

from agents_app import background, database, memos
from agents_app.agents import limits, server_output
from agents_app.background import chores
from agents_app.picks.notes import notes
from agents_app.pipeline import access, as_user, errors
from agents_app.pipeline.finish import finish
from agents_app.pipeline.long_calls import polling
from agents_app.pipeline.long_calls.watchers import Stop, Stopped, Watch
from agents_app.pipeline.results import reading
from agents_app.pipeline.values import RUNNING, CheckedCall, Outcome
from agents_app.routing.selection import find_skills
from agents_app.snapshot import read_result
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app.core.calls.files import with_text
from skills_app.core.calls.vocabulary import CallError, Status
from skills_app.core.errors import Unavailable
from skills_app.executors.base import LARGE_BYTES, Delivery, Failure, Hooks, Job, Output, Pending
from skills_app.executors.failures import NOT_CHECKED, TRY_LATER, Busy
from skills_app.executors.registry import Executors
from skills_app.models import Bundle
from skills_app.offload import threads

logger = logging.getLogger(__name__)

# How long a timed-out action's request stays open, in case its true result still comes.
OPEN_S = 120
# A request is not sent again with less time than this left, since an action would likely end as `unknown`.
_LEAST_TIME_TO_RESEND_S = 0.25


async def _load_files(digest: str) -> dict[str, bytes]:
    return await database.in_thread(Bundle(digest=digest).contents)


executors = Executors(_load_files, Hooks(memos.update, server_output.keep))


async def execute(snapshot: Snapshot, call: CheckedCall) -> Outcome:
    definition, started = call.definition, time.perf_counter()
    delivery = Delivery(partial(_check_access, snapshot, call))
    watch = call.request.watcher.watch(call, delivery) if call.request.watcher and not call.attempt_of else None
    attempt = _attempt(snapshot, call, delivery, watch)
    # An action's request runs as a task of its own, so that an answer that comes after the timeout is still logged.
    request = chores.spawn(attempt) if definition.is_action and definition.executor.type in ("http", "mcp") else None
    try:
        try:
            async with watch.timeout() if watch else asyncio.timeout(call.time_left_s):
                ending = await (asyncio.shield(request) if request else attempt)
        finally:
            started -= watch.earlier_s if watch else 0
    except Stopped as stopped:
        if request:
            request.cancel()
        if stopped.stop is Stop.LEFT:
            return RUNNING
        if stopped.stop is Stop.CANCELLED and watch and watch.url:
            cancel = partial(as_user.run, call.request, executors.cancel)
            background.calls.spawn(polling.cancel(_job(None, call, Delivery()), watch.url, cancel))
        return outcome_of(call, _failure_after_stop(call, stopped.stop, delivery.sent), _ms_since(started))
    except TimeoutError:
        failure = Failure(errors.timed_out(definition, delivery.sent and definition.is_action), uncertain=delivery.sent)
    else:
        if isinstance(ending, Output) and ending.size > LARGE_BYTES:
            return await threads.in_thread(call.request.caller.agent, outcome_of, call, ending, _ms_since(started))
        return outcome_of(call, ending, _ms_since(started))
    if request and delivery.sent:
        delivery.check_access = partial(_refuse_to_resend, failure.error)
        chores.spawn(_await_late_answer(call, request, failure, started))
        return outcome_of(call, failure, _ms_since(started), OPEN_S)
    if request:
        request.cancel()
    return outcome_of(call, failure, _ms_since(started))


def outcome_of(call: CheckedCall, ending: Output | Failure, duration_ms: float, open_s: float | None = None) -> Outcome:
    """A failed action is `unknown` if it may have taken effect, but not if it was never sent or was refused."""
    files = [with_text(file, call.masker.for_model) for file in ending.files] if ending.files else []
    if isinstance(ending, Output):
        value, said = call.masker.for_model(ending.value), ending.notes and call.masker.for_model(ending.notes)
        return Outcome(
            Status.OK,
            value=value,
            shaped_by=call.definition,
            raw=ending.raw,
            duration_ms=duration_ms,
            notes=said,
            files=files,
            remark=ending.remark and call.masker.for_model(ending.remark),
            is_large=ending.size > LARGE_BYTES or bool(files),
            tokens=ending.tokens,
        )
    fields = {name: call.masker.for_model(value) for name, value in ending.error.body().items()}
    status, error = ending.status, CallError(**fields)
    if ending.uncertain and call.definition.is_action:
        code = error.code if error.code in ("SKILL_TIMEOUT", "CANCELLED") else "INTERRUPTED"
        status, error = Status.UNKNOWN, replace(error, code=code, action=errors.CHECK_FIRST)
    outcome = Outcome(status, error, raw=ending.raw, fault=ending.fault, duration_ms=duration_ms, open_s=open_s)
    is_large = bool(files) or len(ending.raw or "") > LARGE_BYTES
    return structs.replace(outcome, files=files, is_large=is_large, tokens=ending.tokens)


def _failure_after_stop(call: CheckedCall, stop: Stop, sent: bool) -> Failure:
    if stop is Stop.INTERRUPTED:
        return Failure(errors.interrupted(call.definition) if sent else errors.CRASHED, uncertain=sent)
    if sent and call.definition.is_action:
        return Failure(errors.CANCELLED_UNDER_WAY, uncertain=True, fault=False)
    return Failure(errors.CANCELLED, fault=False, status=Status.DECLINED)


async def _attempt(snapshot: Snapshot, call: CheckedCall, delivery: Delivery, watch: Watch | None) -> Output | Failure:
    try:
        deadline = time.monotonic() + call.time_left_s
        if watch:
            await watch.begin()
            if watch.url:  # Another runner started this job.
                return await _poll(call, _job(None, call, delivery), Pending(watch.url, 0), deadline, watch)
        job = _job(snapshot, call, delivery)
        job.listener, job.is_heavy = watch, call.budget.loop_work <= 0
        if call.tool is find_skills.TOOL:
            client_run = call.request.channel.can_run_client_skills
            found = await find_skills.find(snapshot, job.caller, job.arguments, client_run=client_run)
            if not call.request.channel.is_experiment:
                notes.note(snapshot, job.caller, tuple(found))
            return Output(find_skills.result(found))
        if call.tool is read_result.TOOL:
            return await reading.run_read_result(call.request, job.arguments)
        if (executor := job.definition.executor).type == "http" and executor.encoding in ("multipart", "text"):
            job.files = await reading.files_named_in(call.request, job.arguments)
            delivery.waited |= bool(job.files)
        try:
            return await _run_in_turn(call, job, deadline)
        except Pending as accepted:
            return await _poll(call, job, accepted, deadline, watch)
    except Failure as failure:
        return failure
    except Exception:
        logger.exception("An executor crashed", extra={"call_id": call.id})
        return Failure(errors.CRASHED, uncertain=delivery.sent)


async def _poll(call: CheckedCall, job: Job, pending: Pending, deadline: float, watch: Watch | None) -> Output:
    job.listener = watch
    remember = watch.remember if watch else None
    return await polling.follow(job, pending, partial(_run_in_turn, call, deadline=deadline), remember)


async def _run_in_turn(call: CheckedCall, job: Job, deadline: float) -> Output:
    """Run the job when its connections' limits allow, and again after each `Retry-After` that ends in time."""
    run: polling.Run = executors.run
    limited = []
    for connection in job.connections.values():
        if connection.auth != "shared":
            run = partial(as_user.run, call.request, executors.run)
        if connection.max_concurrent or connection.rate_limit:
            limited.append(connection)
    while True:
        try:
            if not limited:
                return await run(job)
            async with limits.turn(*limited, deadline=deadline):
                job.delivery.waited = True
                return await run(job)
        except Busy as busy:
            may_resend = busy.did_not_run or not job.definition.is_action
            if not may_resend or time.monotonic() + busy.wait_s + _LEAST_TIME_TO_RESEND_S > deadline:
                raise
            job.delivery.did_not_run()
            await asyncio.sleep(busy.wait_s)


async def _check_access(judged_by: Snapshot, call: CheckedCall) -> None:
    """Stop a call that has waited, if its skill, key or connection was withdrawn in the meantime."""
    try:
        now = await snapshots.fresh()
        allowed = await access.still_allowed(now, call)
    except Unavailable:
        raise Failure(NOT_CHECKED, fault=False) from None
    for name in call.definition.connections:
        old, new = judged_by.connections[name], now.connections.get(name)
        allowed &= new is not None and new.destination == old.destination
    if not allowed:
        raise Failure(errors.CHANGED, fault=False, status=Status.REJECTED)


async def _refuse_to_resend(error: CallError) -> None:
    """An executor may resend a request that was provably never read. After the call's timeout, this stops it."""
    raise Failure(replace(error, action=TRY_LATER))


async def _await_late_answer(
    call: CheckedCall, request: asyncio.Task[Output | Failure], timeout: Failure, started: float
) -> None:
    """Log the answer to an action that timed out. If none comes, log that its request is no longer open."""
    try:
        ending = await asyncio.wait_for(request, OPEN_S)
    except TimeoutError:
        ending = timeout
    await finish(call, outcome_of(call, ending, _ms_since(started)), is_late=True)


def _job(snapshot: Snapshot | None, call: CheckedCall, delivery: Delivery) -> Job:
    """Pass no snapshot for a job that is only polled or cancelled: `polling` then gives it the latest connection."""
    definition, request = call.definition, call.request
    try:
        connections = {name: snapshot.connections[name] for name in definition.connections} if snapshot else {}
    except KeyError as missing:
        raise Failure(CallError("EXECUTOR_ERROR", f"The connection {missing} cannot be used.", TRY_LATER)) from None
    bundle, arguments = call.tool.bundle if call.tool else None, call.arguments or {}
    return Job(call.id, definition, arguments, request.caller, connections, bundle, request.trace, delivery)


def _ms_since(started: float) -> float:
    return (time.perf_counter() - started) * 1000
