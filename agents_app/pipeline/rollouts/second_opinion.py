"""When a newly published version fails a call, asks whether the earlier version would have done better.

This happens in the worker that saw the failure, since only it has the call unmasked. The agent does not wait for it,
and gets the failure. Each answer is stored as a `Pair`, from which `watch/published.py` decides.
"""

import contextlib
import time
from collections import deque
from dataclasses import dataclass, field

from msgspec import structs

from agents_app import background, database
from agents_app.models import Pair
from agents_app.pipeline.admit import Admission, admit
from agents_app.pipeline.rollouts.rescue import Run, add_pair, log_and_run
from agents_app.pipeline.values import RUNNING, CheckedCall, Outcome
from agents_app.snapshot.reading import only_reads
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot, Watched
from agents_app.watch import published
from skills_app.core.calls.vocabulary import REFUSED, Channel, Status
from skills_app.core.errors import Refusal

# This limit applies to each skill in each worker. It keeps us from adding much load to a system that is failing.
MAX_OPINIONS, PER_SECONDS = 10, 10


@dataclass
class _Asked:
    """What this worker remembers about one watch."""

    watch_id: int
    is_over: bool = False
    times: deque[float] = field(default_factory=lambda: deque([-float("inf")] * MAX_OPINIONS, MAX_OPINIONS))


_asked: dict[str, _Asked] = {}


def ask(snapshot: Snapshot, call: CheckedCall, outcome: Outcome, run: Run | None = None) -> None:
    """Call this once a call that did not succeed is in the log. Give `run` if it ran, and not if it was refused."""
    skill = snapshot.skills.get(call.request.skill)
    if not skill or not skill.watched or call.tool is not skill.live or call.request.channel.is_experiment:
        return
    if outcome.status not in (Status.FAILED, Status.REJECTED) or not outcome.error:
        return
    if outcome.error.code in Pair.NEVER_PAIRED or (run and not (call.tool and only_reads(snapshot, call.tool))):
        return
    asked, now = _asked.get(skill.name), time.monotonic()
    if asked is None or asked.watch_id != skill.watched.id:
        asked = _asked[skill.name] = _Asked(skill.watched.id)
    if not asked.is_over and asked.times[0] < now - PER_SECONDS:
        asked.times.append(now)
        background.chores.spawn(_compare(call, skill.watched, asked, run))


async def _compare(first: CheckedCall, watched: Watched, asked: _Asked, run: Run | None) -> None:
    """Without `run`, the call was refused, and the earlier version only checks it."""
    assert first.tool is not None
    with contextlib.suppress(Refusal):
        if not await database.in_thread(published.is_open, watched.id):
            asked.is_over = True
            return
        if run is None:
            _, earlier = await _admit_on(first, watched.earlier)
            if earlier.outcome.status not in REFUSED:
                await add_pair(first, Pair.PRECHECK, live_ok=True, candidate_ok=False)
        elif await _succeeds_on(first, watched.earlier, run):
            # Try the new version again. If the failure came from an outage that has just ended, it now succeeds too.
            works_now = await _succeeds_on(first, first.tool.number, run)
            if works_now is not None:
                await add_pair(first, Pair.RUN, live_ok=True, candidate_ok=works_now)


async def _admit_on(first: CheckedCall, version: int) -> tuple[Snapshot, Admission]:
    snapshot = await snapshots.fresh()
    return snapshot, await admit(snapshot, structs.replace(first.request, key=None, version=version), first.place)


async def _succeeds_on(first: CheckedCall, version: int, run: Run) -> bool | None:
    """None if that version may not run the call."""
    snapshot, admission = await _admit_on(first, version)
    call = admission.call
    if admission.outcome is not RUNNING or not call.tool or not only_reads(snapshot, call.tool):
        return None
    call = structs.replace(
        call,
        request=structs.replace(call.request, channel=Channel.REPLAY),
        masker=call.masker.also_hiding(first.masker.known.values),
        place=None,
        attempt_of=first.id,
    )
    return (await log_and_run(snapshot, structs.replace(admission, call=call), "", run)).outcome.status is Status.OK
