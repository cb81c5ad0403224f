"""The pipeline: admit (resolve, precheck, confirm), log, execute, answer, log."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

from msgspec import structs

from agents_app import background
from agents_app.agents.limits import rate_limits
from agents_app.call_log.writing.writer import call_log
from agents_app.picks.notes import notes
from agents_app.pipeline import batches, errors, spans
from agents_app.pipeline.admit import Admission, admit
from agents_app.pipeline.execute import execute
from agents_app.pipeline.finish import finish, log_call
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.long_calls import queue
from agents_app.pipeline.masking import user_message
from agents_app.pipeline.request import Answer, CallRequest
from agents_app.pipeline.results.answers import answer_for
from agents_app.pipeline.rollouts import guard_checks, rescue, second_opinion
from agents_app.pipeline.rows import opening_row
from agents_app.pipeline.values import RUNNING, CheckedCall, Ended, Outcome, Place, Stage
from agents_app.pipeline.workflow import Paused, Workflow
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app import tracing
from skills_app.core.budget import Budget
from skills_app.core.calls.vocabulary import CallError, Report, Status
from skills_app.core.errors import Refusal
from skills_app.executors.failures import TRY_LATER
from skills_app.offload import threads

T = TypeVar("T")

logger = logging.getLogger(__name__)

# A batch yields the event loop to other callers after each group of this many calls, which is called a turn.
_CALLS_PER_TURN = 8
_LONGEST_TURN_S = 0.05


class _Repeated(Exception):
    """This call repeats one that is already in the log, and gets that call's answer."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


async def call(request: CallRequest) -> Answer:
    """Check, log and run one call.

    It must not be cancelled. uvicorn lets a request run on when its client hangs up, but under Django or the MCP SDK's
    HTTP layer, shield it with `background.calls.shielded`.
    """
    snapshot = snapshots.current
    await _count_against_rate_limit(snapshot, [request])
    admission = await admit(snapshot, request)
    message = request.message and await user_message.for_log([admission.call], request.message)
    return await _answer(snapshot, admission, message)


async def batch(requests: Sequence[CallRequest]) -> list[Answer]:
    """One agent's calls, run at once and answered in order."""
    batches.check_size(requests)
    if not requests:
        return []
    if has_keys := any(request.key for request in requests):
        await stored.first_uses(requests)  # Raises if a key was used for another call, before any item runs.
    # What one item hides is masked in all of them, so every item must be checked against the current versions.
    snapshot = await snapshots.fresh()
    await _count_against_rate_limit(snapshot, requests)
    budget, agent = Budget(), requests[0].caller.agent
    admissions = [await admit(snapshot, request, None, budget) async for request in _taking_turns(requests)]
    admissions = await threads.finishing(budget, agent, batches.share_hidden_values, admissions)
    message = await user_message.for_log([admission.call for admission in admissions], requests[0].message)
    images = batches.HeldImages()

    async def answer(admission: Admission) -> Answer:
        admission = batches.with_batch_size(admission, len(requests))
        return images.drop_unneeded_content(await _answer(snapshot, admission, message))

    tasks = [background.calls.spawn(answer(admission)) async for admission in _paced_by_the_log(admissions)]
    results = await asyncio.shield(asyncio.gather(*tasks, return_exceptions=True))
    failures = [result for result in results if isinstance(result, BaseException)]
    # With a key, or if nothing ran, the application can simply send the batch again.
    if failures and (has_keys or len(failures) == len(results)):
        raise failures[0]
    return [
        _not_run(request, result) if isinstance(result, BaseException) else result
        for request, result in zip(requests, results, strict=True)
    ]


async def replay(request: CallRequest) -> Ended:
    """Like `call`, for the replay channel. It also returns the outcome and the masker, which a replay needs."""
    snapshot = snapshots.current
    return await _log_and_carry_out(snapshot, await admit(snapshot, request), "")


async def carry_out(snapshot: Snapshot, call: CheckedCall, paused: Paused | None = None) -> Ended:
    """Run a call whose row says that it is running, and write how it ended. This never raises.

    A long call is only handed over, and is still running when this returns.
    """
    if call.is_long and call.awaits_runner and not paused:
        await queue.hand_over(call)
        outcome = RUNNING
    else:
        call, outcome = await _run(snapshot, call, paused)
    if outcome.status is Status.RUNNING:
        return Ended(call, RUNNING, answer_for(call, RUNNING).goes_on(Report()))
    answer = await finish(call, outcome)
    if outcome.status is not Status.OK:
        second_opinion.ask(snapshot, call, outcome, _run)
        await guard_checks.after_call(snapshot, call, outcome)
    return Ended(call, outcome, answer)


async def _answer(snapshot: Snapshot, admission: Admission, message: str) -> Answer:
    try:
        return (await _log_and_carry_out(snapshot, admission, message)).answer
    except _Repeated as repeated:
        return repeated.answer


async def _run_step(request: CallRequest, place: Place) -> Stage:
    snapshot = snapshots.current
    ended = await _log_and_carry_out(snapshot, await admit(snapshot, request, place), "")
    return ended.call, ended.outcome


async def _log_and_carry_out(snapshot: Snapshot, admission: Admission, message: str) -> Ended:
    snapshot, admission, answer, message = await _open_row(snapshot, admission, message)
    call = admission.call
    if call.tool and not call.place and not call.request.channel.is_experiment:
        notes.note(snapshot, call.request.caller, call.tool)
    on_candidate = rescue.is_on_candidate(admission)
    if admission.outcome is not RUNNING:
        if on_candidate:
            await rescue.pair_refusal(snapshot, admission)
        second_opinion.ask(snapshot, admission.call, admission.outcome)
        return Ended(admission.call, admission.outcome, answer)
    if on_candidate and not call.is_long and rescue.can_rescue(snapshot, admission.call):
        return await rescue.run_with_rescue(snapshot, admission.call, message, _run)
    return await carry_out(snapshot, admission.call)


async def _run(snapshot: Snapshot, call: CheckedCall, paused: Paused | None = None) -> Stage:
    if call.definition.steps:
        return await Workflow(snapshot, call, _run_step).run(paused)
    return call, await execute(snapshot, call)


async def _open_row(snapshot: Snapshot, admission: Admission, message: str) -> tuple[Snapshot, Admission, Answer, str]:
    """Commit the call's row, before anything runs.

    The log declines the row if the snapshot is out of date, if other calls have masked more of its message, if the
    skill keeps failing in this conversation, or if the call is a repeat. Each of those changes the admission, and the
    row is then offered again.
    """
    request = admission.call.request
    seen: int | None = snapshot.revision
    memo = user_message.memo_key(request) if message else None
    while True:
        answer = answer_for(admission.call, admission.outcome)
        budget, agent = admission.call.budget, request.caller.agent
        row = await threads.finishing(budget, agent, opening_row, admission, answer, message, seen)
        row.memo = memo
        declined = await call_log.open(row)
        if tracing.tracer and declined is None:
            spans.record(tracing.tracer, admission.call, row)
        if declined is None and admission.outcome.joined:
            raise _Repeated(await stored.answer_of_joined(admission.outcome.joined, request))
        if declined is None:
            if admission.outcome is not RUNNING:
                log_call(admission.call, answer, None)
            return snapshot, admission, answer, message
        if declined.cause == "stale":
            # The new snapshot has every change made before the call began, so the revision is not checked again.
            old, snapshot, seen = snapshot, await snapshots.catch_up(declined.revision), None
            admission = await _admit_again(old, snapshot, admission.call)
            message = message and await user_message.for_log([admission.call], message)
        elif declined.cause == "unmasked":
            admission, memo = _also_hiding(admission, await user_message.hidden_earlier(request)), None
            message = await user_message.masked(admission.call)
        elif declined.cause == "looping":
            admission = admission.refused(errors.looping(request.skill))
        elif request.key and await stored.first_uses([request]):
            raise _Repeated(await stored.replay(request))
        elif held := await stored.held_alike(row.likeness):
            # The repeat gets a row too, which shows in the log and holds its Idempotency-Key.
            outcome = Outcome(Status.DECLINED, errors.ALREADY_WAITING, joined=held)
            admission = structs.replace(admission, outcome=outcome)


async def _admit_again(old: Snapshot, snapshot: Snapshot, call: CheckedCall) -> Admission:
    if not call.place and not _rate_limit(old, call.request):  # The change may have been a new rate limit.
        await _count_against_rate_limit(snapshot, [call.request])
    admission = await admit(snapshot, call.request, call.place, call.budget.renewed())
    return _also_hiding(batches.with_batch_size(admission, call.batch_size), call.masker.known.values)


async def _count_against_rate_limit(snapshot: Snapshot, requests: Sequence[CallRequest]) -> None:
    if limit := _rate_limit(snapshot, requests[0]):
        await rate_limits.count(requests[0].caller.agent, limit, len(requests))


def _rate_limit(snapshot: Snapshot, request: CallRequest) -> int | None:
    agent = snapshot.agents.get(request.caller.agent)
    return agent.rate_limit if agent and agent.rate_limit and not request.channel.is_experiment else None


async def _taking_turns(items: Sequence[T]) -> AsyncIterator[T]:
    for number, item in enumerate(items, 1):
        yield item
        if number % _CALLS_PER_TURN == 0:
            await asyncio.sleep(0)


async def _paced_by_the_log(admissions: Sequence[Admission]) -> AsyncIterator[Admission]:
    """Yield the first two turns of calls at once, and then one more turn after each commit of the log.

    Calls that share a commit all wake up together, and a hundred of them would hold up every other caller.
    """
    for number, admission in enumerate(admissions):
        if number > _CALLS_PER_TURN and number % _CALLS_PER_TURN == 0:
            await asyncio.wait([background.chores.spawn(call_log.writable())], timeout=_LONGEST_TURN_S)
        yield admission


def _also_hiding(admission: Admission, values: frozenset[str]) -> Admission:
    if not values:
        return admission
    call = structs.replace(admission.call, masker=admission.call.masker.also_hiding(values))
    return structs.replace(admission, call=call)


def _not_run(request: CallRequest, failure: BaseException) -> Answer:
    """The answer for an item that could not even be logged, in a batch whose other items ran."""
    if isinstance(failure, Refusal):
        error = CallError(failure.code, failure.message, TRY_LATER)
    else:
        logger.error("A call in a batch could not be started", exc_info=failure)
        error = errors.CRASHED
    return Answer("", request.id, request.skill, status=Status.REJECTED, error=error)
