"""Has the guard look at a rollout as soon as its candidate has failed a call.

The guard's own job runs up to two seconds behind, and a busy skill gets many calls in that time.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field

from agents_app import background, database
from agents_app.pipeline.values import CheckedCall, Outcome
from agents_app.releases import guard
from agents_app.snapshot.resolver import Snapshot
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import Refusal

# For each skill, in each worker. In a long outage the job is soon enough, and the worker has calls to answer.
MAX_CHECKS, PER_SECONDS = 20, 10
# When the candidate has failed a call, the answer waits up to this long for the guard, so that the caller's next
# call already gets the live version.
LONGEST_WAIT_S = 0.1

_HARMFUL = (Status.FAILED, Status.UNKNOWN, Status.REJECTED, Status.NEEDS_INPUT)


@dataclass
class _RecentChecks:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    began: deque[float] = field(default_factory=lambda: deque([-float("inf")] * MAX_CHECKS, MAX_CHECKS))


_recent_checks: defaultdict[str, _RecentChecks] = defaultdict(_RecentChecks)


async def after(snapshot: Snapshot, call: CheckedCall, outcome: Outcome) -> None:
    """Call this once a call that ran is in the log."""
    skill = snapshot.skills.get(call.request.skill)
    on_candidate = skill and skill.candidate and call.tool and skill.candidate.tool.number == call.tool.number
    if on_candidate and outcome.status in _HARMFUL and not call.request.channel.is_experiment:
        await briefly(now(call.request.skill))


async def briefly(work: Coroutine[None, None, None], time_left_s: float = LONGEST_WAIT_S) -> None:
    """Wait for the work, but not for long. It goes on in the background."""
    await asyncio.wait([background.chores.spawn(work)], timeout=max(0, min(time_left_s, LONGEST_WAIT_S)))


async def now(skill: str) -> None:
    asked, recent = time.monotonic(), _recent_checks[skill]
    async with recent.lock:
        # A check that began while we waited for the lock has already seen our call.
        if recent.began[-1] < asked and recent.began[0] < asked - PER_SECONDS:
            recent.began.append(time.monotonic())
            with suppress(Refusal):  # The database is away. The job will catch up.
                await database.in_thread(guard.quick_check, skill)
