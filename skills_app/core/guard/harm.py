"""Decides, call by call, whether a rollout's candidate is doing harm.

If the candidate is harmless and makes a share q of the calls, each failure is its own with
probability q. The guard bets against that on every failure. Its winnings are a martingale, so
they reach 1/ALPHA with probability at most ALPHA however often it looks, and an outage that hits
both versions wins nothing. Where there is nothing to compare, `guard_ceiling` decides.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any, Literal, Self

from skills_app.core.guard.ceiling import CANDIDATE, PINNED, Ceiling

ALPHA = 0.05
# The bets: "the candidate fails this many times as often as the live version".
RATIOS = (3.0, 7.0, 12.0, 20.0)
# Half of the stake is bet from the first failure. The rest is paid in a little at each later one,
# so that bets lost during a long healthy run do not hide harm that begins afterwards.
OPENING_STAKE = 0.5
STAKE_HALF_LIFE = 2000
SHARE_WINDOW = 500
REMEMBERED_SUBJECTS = 2000
SHORTEST_REST = 10


@dataclass(frozen=True)
class Alarm:
    """Why the rollout must end, with the figures that go into the audit log."""

    test: Literal["comparison", "ceiling"]
    figures: dict[str, float]


class Guard:
    """One rollout's running evidence. Its size is bounded, and it survives as JSON."""

    def __init__(self, percent: int) -> None:
        self.percent = percent
        self.winnings = [OPENING_STAKE] * len(RATIOS)
        self.failures = 0
        self.candidate_failures = 0
        self.expected_failures = 0.0
        self.ceiling = Ceiling()
        # Whether each recent call by a subject that was not resting went to the candidate.
        self._shares: deque[bool] = deque(maxlen=SHARE_WINDOW)
        # Subjects that have failed, least recent first: the failure count when they last did, or
        # None once their rest is over.
        self._failed: dict[int, int | None] = {}

    @property
    def evidence(self) -> float:
        """How many times likelier the failures are if the candidate is harmful."""
        return sum(self.winnings) / len(RATIOS) + _unpaid_stake(self.failures)

    def set_percent(self, percent: int) -> None:
        """Keeps the evidence, but forgets who was on which version."""
        if percent != self.percent:
            self.percent = percent
            self._shares.clear()
            self.ceiling = Ceiling()

    def observe(self, subject: int, arm: str, harm: bool, fault: bool) -> Alarm | None:
        """Takes one finished call. A fault is harm that is a timeout or a server error."""
        compared = arm != PINNED and 0 < self.percent < 100
        if compared and self._compare(subject, arm == CANDIDATE, harm):
            return Alarm("comparison", self._figures())
        self.ceiling.add(subject, arm, fault)
        breach = self.ceiling.breach(compared) if fault else None
        return Alarm("ceiling", breach) if breach else None

    def _compare(self, subject: int, candidate: bool, harm: bool) -> bool:
        failed_at = self._failed.get(subject)
        if failed_at is not None:
            self._rest(subject, failed_at, harm)
            return False
        self._shares.append(candidate)
        if not harm:
            return False
        self._bet(candidate)
        self._remember(subject)
        return self.evidence >= 1 / ALPHA

    def _rest(self, subject: int, failed_at: int, harm: bool) -> None:
        """One subject's failures are not independent, so only the first of a spell counts.

        It counts again once it has succeeded and enough others have failed in between. Leaving it
        out for good would in time leave out everybody.
        """
        if harm:
            self._remember(subject)
        elif self.failures - failed_at >= max(SHORTEST_REST, len(self._failed) // 16):
            self._failed[subject] = None

    def _remember(self, subject: int) -> None:
        self._failed.pop(subject, None)
        self._failed[subject] = self.failures
        if len(self._failed) > REMEMBERED_SUBJECTS:
            del self._failed[next(iter(self._failed))]

    def _bet(self, candidate: bool) -> None:
        # The measured share allows for a candidate that is called more often. The percentage is
        # its floor, so that one busy and healthy subject on the live version cannot shrink it.
        share = max(sum(self._shares) / len(self._shares), self.percent / 100)
        stake = _unpaid_stake(self.failures) - _unpaid_stake(self.failures + 1)
        self.winnings = [
            (won + stake) * (ratio if candidate else 1) / (1 - share + share * ratio)
            for won, ratio in zip(self.winnings, RATIOS, strict=True)
        ]
        self.failures += 1
        self.candidate_failures += candidate
        self.expected_failures += share

    def _figures(self) -> dict[str, float]:
        return {
            "evidence": round(self.evidence, 1),
            "threshold": 1 / ALPHA,
            "failures": self.failures,
            "candidate_failures": self.candidate_failures,
            "expected_candidate_failures": round(self.expected_failures, 1),
        }

    def data(self) -> dict[str, Any]:
        return {
            "percent": self.percent,
            "winnings": self.winnings,
            "failures": [self.failures, self.candidate_failures, self.expected_failures],
            "shares": "".join("01"[share] for share in self._shares),
            "failed": list(self._failed.items()),
            "ceiling": self.ceiling.data(),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        guard = cls(data["percent"])
        guard.winnings = data["winnings"]
        guard.failures, guard.candidate_failures, guard.expected_failures = data["failures"]
        guard._shares.extend(share == "1" for share in data["shares"])
        guard._failed = dict(data["failed"])
        guard.ceiling = Ceiling.from_data(data["ceiling"])
        return guard


def _unpaid_stake(failures: int) -> float:
    return (1 - OPENING_STAKE) * STAKE_HALF_LIFE / (STAKE_HALF_LIFE + failures)
