"""Decides, call by call, whether a rollout's candidate is doing harm. docs/method.md explains the test.

Suppose that the candidate gets 10% of the calls. If it is harmless, about one failure in ten is the candidate's,
however often the skill fails. So each failure of the candidate raises the evidence of harm, and each failure of the
live version lowers it. In an outage that hits both versions, the evidence does not build up.

The evidence is a likelihood ratio, which for a harmless candidate is a martingale. The chance that it ever reaches
1 / ALPHA is therefore at most ALPHA, however often it is checked.

When there is nothing to compare the candidate with, `Ceiling` decides instead.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any, Literal, Self

from skills_app.core.guard.ceiling import CANDIDATE, PINNED, Ceiling

ALPHA = 0.05
"""The accepted chance of ending a harmless rollout."""
HARM_FACTORS = (3.0, 7.0, 12.0, 20.0)
"""The guard tests "the candidate fails this many times as often as the live version" for each, and averages them."""

# After days of good results, a single test would be so sure of the candidate that it would miss new harm. So the
# evidence is a weighted sum of many tests. One begins with the rollout and has FIRST_TEST_WEIGHT. Another begins at
# each failure, and these share the remaining weight, half of which is used up after WEIGHT_HALF_LIFE failures.
FIRST_TEST_WEIGHT = 0.5
WEIGHT_HALF_LIFE = 2000

SHARE_WINDOW = 500
"""The candidate's share of the calls is measured over this many."""
REMEMBERED_SUBJECTS = 2000
MIN_FAILURES_BETWEEN = 10
"""After a subject fails, at least this many other failures must be counted before it can count again."""


@dataclass(frozen=True)
class Alarm:
    """Why the rollout must end, with the figures that go into the audit log."""

    test: Literal["comparison", "ceiling"]
    figures: dict[str, float]


class Guard:
    """The evidence about one rollout so far. It stays small, and `data` and `from_data` store it as JSON."""

    def __init__(self, percent: int) -> None:
        self.percent = percent
        # For each of HARM_FACTORS, the weighted sum of the likelihood ratios of the tests that have begun.
        self.likelihood_ratios = [FIRST_TEST_WEIGHT] * len(HARM_FACTORS)
        self.failures = 0
        self.candidate_failures = 0
        self.expected_failures = 0.0
        self.ceiling = Ceiling()
        # For each recent call that was counted, whether it went to the candidate.
        self._went_to_candidate: deque[bool] = deque(maxlen=SHARE_WINDOW)
        # The subjects that have failed, least recent first. While a subject's calls are being ignored, its value is
        # what `self.failures` was when it last failed. Once they count again, its value is None.
        self._failed: dict[int, int | None] = {}

    @property
    def evidence(self) -> float:
        """How many times likelier these failures are if the candidate is harmful than if it is harmless."""
        return sum(self.likelihood_ratios) / len(HARM_FACTORS) + _weight_left(self.failures)

    def set_percent(self, percent: int) -> None:
        """A new percentage keeps the evidence. The candidate's share and the ceiling are measured afresh."""
        if percent != self.percent:
            self.percent = percent
            self._went_to_candidate.clear()
            self.ceiling = Ceiling()

    def observe(self, subject: int, arm: str, harm: bool, fault: bool) -> Alarm | None:
        """Takes one finished call. `harm` is any failure, and `fault` is only a timeout or server error."""
        compared = arm != PINNED and 0 < self.percent < 100
        if compared and self._compare(subject, arm == CANDIDATE, harm):
            return Alarm("comparison", self._figures())
        self.ceiling.add(subject, arm, fault)
        breach = self.ceiling.breach(compared) if fault else None
        return Alarm("ceiling", breach) if breach else None

    def _compare(self, subject: int, candidate: bool, harm: bool) -> bool:
        """Adds a call to the comparison. True if the evidence is now strong enough to end the rollout."""
        failed_at = self._failed.get(subject)
        if failed_at is not None:
            self._ignore(subject, failed_at, harm)
            return False
        self._went_to_candidate.append(candidate)
        if not harm:
            return False
        self._count_failure(candidate)
        self._remember(subject)
        return self.evidence >= 1 / ALPHA

    def _ignore(self, subject: int, failed_at: int, harm: bool) -> None:
        """Handles a call by a subject that failed recently, which is left out of the comparison.

        A user who keeps retrying would otherwise look like many independent failures. The subject counts again after
        a success, provided that enough others have failed since it did. If it never counted again, a long rollout
        would end up ignoring everyone.
        """
        if harm:
            self._remember(subject)
        elif self.failures - failed_at >= max(MIN_FAILURES_BETWEEN, len(self._failed) // 16):
            self._failed[subject] = None

    def _remember(self, subject: int) -> None:
        self._failed.pop(subject, None)
        self._failed[subject] = self.failures
        if len(self._failed) > REMEMBERED_SUBJECTS:
            del self._failed[next(iter(self._failed))]

    def _count_failure(self, candidate: bool) -> None:
        # The share is measured, since the candidate may be called more often than its percentage suggests. It is never
        # taken to be below the percentage: one very busy subject on the live version would make it look too small.
        share = max(sum(self._went_to_candidate) / len(self._went_to_candidate), self.percent / 100)
        new_test = _weight_left(self.failures) - _weight_left(self.failures + 1)
        self.likelihood_ratios = [
            (ratio + new_test) * (factor if candidate else 1) / (1 - share + share * factor)
            for ratio, factor in zip(self.likelihood_ratios, HARM_FACTORS, strict=True)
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
            "winnings": self.likelihood_ratios,
            "failures": [self.failures, self.candidate_failures, self.expected_failures],
            "shares": "".join("01"[went] for went in self._went_to_candidate),
            "failed": list(self._failed.items()),
            "ceiling": self.ceiling.data(),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        guard = cls(data["percent"])
        guard.likelihood_ratios = data["winnings"]
        guard.failures, guard.candidate_failures, guard.expected_failures = data["failures"]
        guard._went_to_candidate.extend(digit == "1" for digit in data["shares"])
        guard._failed = dict(data["failed"])
        guard.ceiling = Ceiling.from_data(data["ceiling"])
        return guard


def _weight_left(failures: int) -> float:
    """The weight of the tests that have yet to begin. Each has a likelihood ratio of 1 until it does."""
    return (1 - FIRST_TEST_WEIGHT) * WEIGHT_HALF_LIFE / (WEIGHT_HALF_LIFE + failures)
