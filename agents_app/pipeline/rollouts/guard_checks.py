"""Asks the guard to check a rollout as soon as its candidate has failed a call.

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
from skills_app.core.calls.vocabulary import REFUSED, Status
from skills_app.core.errors import Refusal

# This limit applies to each skill in each worker. Further checks are left to the guard's job, so that a long outage
# does not keep the worker from answering calls.
MAX_CHECKS, PER_SECONDS = 20, 10
# When the candidate has failed a call, the answer waits up to this long for the guard, so that the caller's next
# call already gets the live version.
LONGEST_WAIT_S = 0.1

_HARMFUL = (Status.FAILED, Status.UNKNOWN, *REFUSED)


@dataclass
class _RecentChecks:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    began: deque[float] = field(default_factory=lambda: deque([-float("inf")] * MAX_CHECKS, MAX_CHECKS))


_recent_checks: defaultdict[str, _RecentChecks] = defaultdict(_RecentChecks)


async def after_call(snapshot: Snapshot, call: CheckedCall, outcome: Outcome) -> None:
    """Check the rollout if its candidate failed this call. The call's ending must already be in the log."""
    skill = snapshot.skills.get(call.request.skill)
    on_candidate = skill and skill.candidate and call.tool and skill.candidate.tool.number == call.tool.number
    if on_candidate and outcome.status in _HARMFUL and not call.request.channel.is_experiment:
        await wait_briefly(check_now(call.request.skill))


async def wait_briefly(work: Coroutine[None, None, None], time_left_s: float = LONGEST_WAIT_S) -> None:
    """Wait for the work, but not for long. It goes on in the background."""
    await asyncio.wait([background.chores.spawn(work)], timeout=max(0, min(time_left_s, LONGEST_WAIT_S)))


async def check_now(skill: str) -> None:
    asked, recent = time.monotonic(), _recent_checks[skill]
    async with recent.lock:
        # A check that began while we waited for the lock has already seen our call.
        if recent.began[-1] < asked and recent.began[0] < asked - PER_SECONDS:
            recent.began.append(time.monotonic())
            with suppress(Refusal):  # The database cannot be reached. The guard's job will check later.
                await database.in_thread(guard.quick_check, skill)
