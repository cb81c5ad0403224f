"""Working through a replay's calls, one at a time, so that it adds at most one request to a system's load."""

import logging
import time
from datetime import timedelta

from django.db import DatabaseError
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents_app.evaluations import runs
from agents_app.evaluations.replay import sampling, starting
from agents_app.evaluations.replay.comparing import Comparison
from agents_app.models import Replay, ReplayedCall
from agents_app.pipeline import blocking
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.tools import Tool
from skills_app.core.errors import Unavailable
from skills_app.core.replay.judging import Finding, Outcome, Reason

# Once a replay has run for this long, it begins no further call.
MAX_SECONDS = 120
# After this long, a worker queues the rest of the replay, so that other jobs get their turn.
TURN_S = 5
# A claim lasts for both versions' timeouts and this much more.
CLAIM_MARGIN_S = 20

logger = logging.getLogger(__name__)


def unclaimed() -> QuerySet[Replay]:
    """The running replays that no living worker has."""
    return Replay.objects.filter(Q(claimed_until=None) | Q(claimed_until__lt=timezone.now()), verdict="")


def work_on(replay_id: int) -> bool:
    """Take one turn at a replay, unless another worker has it. True if the turn left work for another."""
    if not unclaimed().filter(id=replay_id).update(claimed_until=timezone.now() + timedelta(seconds=CLAIM_MARGIN_S)):
        return False
    replay = Replay.objects.select_related("version", "baseline").get(id=replay_id)
    turn = _Turn(replay)
    try:
        turn.take()
        starting.conclude(replay)
    finally:
        Replay.objects.filter(id=replay_id).update(claimed_until=None, spent_s=turn.spent_s)
    for evaluation in replay.evaluations.all():
        runs.conclude(evaluation)
    return not replay.verdict


class _Turn:
    def __init__(self, replay: Replay) -> None:
        self._replay, self._began = replay, time.monotonic()
        self._live = Tool.of(replay.baseline) if replay.baseline else None
        self._candidate = Tool.of(replay.version)

    @property
    def spent_s(self) -> float:
        return self._replay.spent_s + time.monotonic() - self._began

    def take(self) -> None:
        pending = self._replay.calls.filter(outcome="").select_related("call", "case").order_by("id")
        while time.monotonic() - self._began < TURN_S and (replayed := pending.first()):
            found = self._finding(replayed)
            pending.filter(id=replayed.id).update(
                outcome=found.outcome,
                reason=found.reason or "",
                live=found.live and found.live.shown(),
                candidate=found.candidate and found.candidate.shown(),
                differences=found.differences,
            )

    def _finding(self, replayed: ReplayedCall) -> Finding:
        if self.spent_s > MAX_SECONDS:
            return Finding(Outcome.SKIPPED, Reason.OUT_OF_TIME)
        try:
            snapshot, sample = blocking.wait_for(snapshots.fresh()), sampling.sample_of(replayed)
            return Comparison(
                snapshot, self._live, self._candidate, sample, self._renew_claim, self._needs_proof
            ).finding()
        except (DatabaseError, Unavailable):
            raise
        except Exception:  # One odd call must not leave the replay running for ever.
            logger.exception("A call of replay %s could not be compared", self._replay.id)
            return Finding(Outcome.SKIPPED, Reason.ERROR)

    def _renew_claim(self) -> None:
        round_s = sum(tool.definition.timeout_s for tool in (self._live, self._candidate) if tool)
        until = timezone.now() + timedelta(seconds=round_s + CLAIM_MARGIN_S)
        Replay.objects.filter(id=self._replay.id).update(claimed_until=until)

    def _needs_proof(self) -> bool:
        return self.spent_s < MAX_SECONDS and not self._replay.calls.filter(outcome=Outcome.BROKEN).exists()
