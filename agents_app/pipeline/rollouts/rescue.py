"""Keeps a candidate's failures from its users, and learns from them.

When a candidate's query fails, the live version answers instead. If that worked, both versions then get the same call
once more, in the background. A harmless candidate is no likelier to fail it than the live version is, so each such pair
that differs is evidence for the guard.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable, Coroutine

from msgspec import structs

from agents_app import background, database
from agents_app.call_log.ids import new_id
from agents_app.call_log.writing.writer import call_log
from agents_app.models import Pair
from agents_app.pipeline import access
from agents_app.pipeline.admit import Admission, admit
from agents_app.pipeline.finish import finish
from agents_app.pipeline.masking import user_message
from agents_app.pipeline.results.answers import answer_for
from agents_app.pipeline.rollouts import guard_checks
from agents_app.pipeline.rows import opening_row
from agents_app.pipeline.values import RUNNING, CheckedCall, Ended, Stage
from agents_app.snapshot.reading import only_reads
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app.core.calls.vocabulary import REFUSED, CallError, Channel, Status
from skills_app.core.errors import Refusal

Run = Callable[[Snapshot, CheckedCall], Coroutine[None, None, Stage]]

# A candidate that hangs would leave no time for a rescue, so the live version starts after this share of the timeout.
HEAD_START = 0.5
# This limit applies to each worker. It keeps retests from adding much load to a system that is already failing.
MAX_RETESTS_AT_ONCE = 32

_retests = asyncio.Semaphore(MAX_RETESTS_AT_ONCE)
_ADD_PAIR = f"""
    INSERT INTO {Pair._meta.db_table} (call, skill, version, kind, live_ok, candidate_ok, at)
    VALUES (%s, %s, %s, %s, %s, %s, now()) ON CONFLICT DO NOTHING
"""


def is_on_candidate(admission: Admission) -> bool:
    return admission.arm in ("candidate", "pinned") and not admission.call.request.channel.is_experiment


def can_rescue(snapshot: Snapshot, call: CheckedCall) -> bool:
    live = snapshot.skills[call.request.skill].live
    return all(tool and only_reads(snapshot, tool) for tool in (live, call.tool))


async def run_with_rescue(snapshot: Snapshot, call: CheckedCall, message: str, run: Run) -> Ended:
    """Return the candidate's answer, or the live version's if only that succeeds. Both share the call's time limit."""
    ends_at = time.monotonic() + call.time_left_s
    candidate = background.calls.spawn(run(snapshot, call))
    await asyncio.wait([candidate], timeout=call.time_left_s * HEAD_START)
    live = None
    if not candidate.done() or candidate.result()[1].status is Status.FAILED:
        live = background.calls.spawn(_run_live(call, message, ends_at, run))
    after, outcome = await candidate
    second = await live if live and outcome.status is Status.FAILED else None
    if second is None:
        answer = await finish(after, outcome)
        await guard_checks.after_call(snapshot, after, outcome)
        return Ended(after, outcome, answer)
    rescued = second.outcome.status is Status.OK
    # A retry with the call's Idempotency-Key must get the answer that the agent got.
    answer = await finish(after, structs.replace(outcome, joined=second.call.id) if rescued else outcome)
    if rescued:
        await guard_checks.wait_briefly(_retest(call, second.call, run), ends_at - time.monotonic())
    return second if rescued else Ended(after, outcome, answer)


async def pair_refusal(snapshot: Snapshot, admission: Admission) -> None:
    """Note whether the live version would have refused this call too. Nothing runs, so this suits actions too."""
    status, error = admission.outcome.status, admission.outcome.error
    if status in REFUSED and error:
        await guard_checks.wait_briefly(_precheck_on_live(snapshot, admission.call, error))


async def _run_live(first: CheckedCall, message: str, ends_at: float, run: Run) -> Ended | None:
    """Run the call on the live version. Returns None if that refuses the arguments, or would have to ask a person."""
    try:
        snapshot = await snapshots.fresh()
        admission = await _admit_on_live(snapshot, first)
        if admission is None or admission.outcome is not RUNNING or not can_rescue(snapshot, first):
            return None
        call = structs.replace(
            admission.call,
            masker=admission.call.masker.also_hiding(first.masker.known.values),
            time_left_s=min(admission.call.time_left_s, ends_at - time.monotonic()),
            attempt_of=first.id,
            batch_size=first.batch_size,
        )
        return await log_and_run(snapshot, structs.replace(admission, call=call), message, run)
    except Refusal:
        return None


async def _retest(first: CheckedCall, rescue: CheckedCall, run: Run) -> None:
    """Run the call once more on each version, in random order, and store the two outcomes as a pair.

    The first attempt and its rescue cannot serve as the pair, since they always run in the same order. A downstream
    that fails every second request, or limits its rate, would then always fail the same version.
    """
    if _retests.locked():
        return
    async with _retests:
        with contextlib.suppress(Refusal):
            passed = {}
            for call in random.sample([first, rescue], 2):
                passed[call.id] = await _run_again(call, first, run)
                if passed[call.id] is None:
                    return
            await add_pair(first, Pair.RUN, bool(passed[rescue.id]), bool(passed[first.id]))
            await guard_checks.check_now(first.request.skill)


async def _run_again(earlier: CheckedCall, first: CheckedCall, run: Run) -> bool | None:
    """Whether the call succeeds this time. None if it may no longer run, as when the rollout is over."""
    snapshot = await snapshots.fresh()
    candidate = snapshot.skills[first.request.skill].candidate
    if not first.tool or not earlier.tool or not candidate or candidate.tool.number != first.tool.number:
        return None
    now = time.time()
    call = structs.replace(
        earlier,
        id=new_id(now),
        at=now,
        request=structs.replace(earlier.request, channel=Channel.REPLAY, key=None, version=earlier.tool.number),
        masker=earlier.masker.also_hiding(await _hidden_since(first)),
        time_left_s=earlier.definition.timeout_s,
        place=None,
        attempt_of=first.id,
    )
    if not only_reads(snapshot, earlier.tool) or not await access.still_allowed(snapshot, call):
        return None
    return (await log_and_run(snapshot, Admission(call, RUNNING), "", run)).outcome.status is Status.OK


async def _hidden_since(call: CheckedCall) -> frozenset[str]:
    """Return the values that other calls with this message have hidden. The agent may have made more calls by now."""
    if call.place:
        return await _hidden_since(call.place.workflow)
    return await user_message.hidden_earlier(call.request) if call.request.message else frozenset()


async def _precheck_on_live(snapshot: Snapshot, first: CheckedCall, error: CallError) -> None:
    with contextlib.suppress(Refusal):
        if error.code not in Pair.NEVER_PAIRED and (admission := await _admit_on_live(snapshot, first)):
            live_ok = admission.outcome.status not in REFUSED
            if not live_ok and admission.outcome.error == error:
                await add_pair(first, Pair.PRECHECK, live_ok=False)
                return  # Both versions refuse the input alike, so the guard has nothing new to check.
            await add_pair(first, Pair.PRECHECK if live_ok else Pair.UNLIKE, live_ok)
        await guard_checks.check_now(first.request.skill)


async def _admit_on_live(snapshot: Snapshot, first: CheckedCall) -> Admission | None:
    skill = snapshot.skills.get(first.request.skill)
    if not skill or not skill.live or not first.tool or skill.live.number == first.tool.number:
        return None
    return await admit(snapshot, structs.replace(first.request, key=None, version=skill.live.number), first.place)


async def log_and_run(snapshot: Snapshot, admission: Admission, message: str, run: Run) -> Ended:
    await call_log.open(opening_row(admission, answer_for(admission.call, RUNNING), message, None))
    call, outcome = await run(snapshot, admission.call)
    return Ended(call, outcome, await finish(call, outcome))


async def add_pair(first: CheckedCall, kind: str, live_ok: bool, candidate_ok: bool = False) -> None:
    assert first.tool is not None
    pair = [first.id, first.request.skill, first.tool.number, kind, live_ok, candidate_ok]
    await database.pool.query(_ADD_PAIR, pair)
