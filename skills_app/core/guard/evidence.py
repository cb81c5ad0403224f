"""The guard's statistical test: are the failures likelier if the candidate is harmful? See docs/method.md.

Suppose that the candidate gets 10% of the calls. If it is harmless, about one failure in ten is the candidate's,
however often the skill fails. And when both versions run the same call and only one fails, it is as likely to be
either. So each failure raises the evidence if it is the candidate's, and lowers it if it is the live version's.

The evidence is a likelihood ratio, which for a harmless candidate is a martingale. The chance that it ever reaches
THRESHOLD is therefore at most 1 / THRESHOLD, however often it is checked.
"""

from collections import deque
from typing import Any, Self

from skills_app.core.guard.vocabulary import Alarm, Harm

THRESHOLD = 20
HARM_FACTORS = (3.0, 7.0, 12.0, 20.0)
"""The guard tests "the candidate fails this many times as often as the live version" for each, and averages them."""
FIRST_TEST_WEIGHT = 0.65
PAIRS_WEIGHT = 0.05
"""The part of the evidence that rests on pairs alone. With few subjects, one failure of the live version would
otherwise outweigh several pairs."""
SHARE_WINDOW = 500
"""The candidate's share of the calls is measured over this many."""
ASSUMED_CALLS = 60
"""A share measured over a few calls is mostly noise, so this many are added that match the percentage exactly."""
REMEMBERED_SUBJECTS = 2000
MIN_FAILURES_BETWEEN = 10
"""After a subject fails, at least this many other failures must be counted before it can count again."""

# These can be common in a healthy skill, and would then drown out a rise in its other failures.
_ROUTINE = (Harm.ASKED, Harm.DECLINED, Harm.BAD_FEEDBACK)


class _Ratio:
    """A likelihood ratio, averaged over several factors of harm.

    After days of good results, a single test would be so sure of the candidate that it would miss new harm. So this is
    a weighted sum of many tests. One begins with the rollout and has FIRST_TEST_WEIGHT. Another begins at each failure,
    and these share the remaining weight, half of which is used up after `half_life` failures.
    """

    def __init__(self, factors: tuple[float, ...], half_life: int) -> None:
        self._factors, self._half_life = factors, half_life
        self.by_factor = [FIRST_TEST_WEIGHT] * len(factors)
        self.failures = 0

    @property
    def value(self) -> float:
        return sum(self.by_factor) / len(self.by_factor) + self._weight_left()

    def add(self, candidate: bool, share: float) -> None:
        """Takes one failure. If the candidate is harmless, `share` is the chance that the failure is its own."""
        weight = self._weight_left()
        self.failures += 1
        weight -= self._weight_left()
        # With the guard off, a failing candidate would in time overflow a float.
        self.by_factor = [
            min((ratio + weight) * (factor if candidate else 1) / (1 - share + share * factor), 1e9)
            for ratio, factor in zip(self.by_factor, self._factors, strict=True)
        ]

    def _weight_left(self) -> float:
        return (1 - FIRST_TEST_WEIGHT) * self._half_life / (self._half_life + self.failures)


class _Comparison:
    """The failures of the candidate's subjects against those of the live version's."""

    def __init__(self) -> None:
        self.ratio = _Ratio(HARM_FACTORS, half_life=2000)
        self.failures = 0
        self.candidate_failures = 0
        self.expected_failures = 0.0
        # Whether each recent call by a subject that counts went to the candidate.
        self.shares: deque[bool] = deque(maxlen=SHARE_WINDOW)
        # The subjects that have failed, least recent first. Each has the value of `failures` at its last failure, or
        # None if its calls count again.
        self._failed: dict[int, int | None] = {}

    def add(self, subject: int, candidate: bool, failed: bool, percent: int) -> None:
        """One subject's failures are not independent, so only the first of a series counts.

        The subject counts again once it has succeeded and enough others have failed in between. Leaving it out for
        good would in time leave out everybody.
        """
        failed_at = self._failed.get(subject)
        if failed_at is None:
            self.shares.append(candidate)
            if failed:
                self._count(candidate, percent)
        elif not failed and self.failures - failed_at >= max(MIN_FAILURES_BETWEEN, len(self._failed) // 16):
            self._failed[subject] = None
        if failed:
            self._failed.pop(subject, None)
            self._failed[subject] = self.failures
            if len(self._failed) > REMEMBERED_SUBJECTS:
                del self._failed[next(iter(self._failed))]

    def _count(self, candidate: bool, percent: int) -> None:
        # The measured share allows for a candidate that is called more often. It is never taken to be below the
        # percentage, so that one busy and healthy subject on the live version cannot shrink it.
        measured = (sum(self.shares) + ASSUMED_CALLS * percent / 100) / (len(self.shares) + ASSUMED_CALLS)
        share = max(measured, percent / 100)
        self.ratio.add(candidate, share)
        self.failures += 1
        self.candidate_failures += candidate
        self.expected_failures += share

    def data(self) -> dict[str, Any]:
        return {
            "winnings": self.ratio.by_factor,
            "weighed": self.ratio.failures,
            "failures": [self.failures, self.candidate_failures, self.expected_failures],
            "shares": "".join("01"[share] for share in self.shares),
            "failed": list(self._failed.items()),
        }

    def load(self, data: dict[str, Any]) -> None:
        self.failures, self.candidate_failures, self.expected_failures = data["failures"]
        self.ratio.by_factor, self.ratio.failures = data["winnings"], data.get("weighed", self.failures)
        self.shares.extend(share == "1" for share in data["shares"])
        self._failed = dict(data["failed"])


class Evidence:
    """The weighted average of three ratios: for all harm, for all but the routine kinds, and for the pairs alone."""

    def __init__(self) -> None:
        self._all, self._serious = _Comparison(), _Comparison()
        self._pairs = _Ratio((100.0,), half_life=20)
        self._pairs_lost = 0

    @property
    def value(self) -> float:
        compared = (self._all.ratio.value + self._serious.ratio.value) / 2
        return (1 - PAIRS_WEIGHT) * compared + PAIRS_WEIGHT * self._pairs.value

    def add_call(self, subject: int, candidate: bool, harm: Harm, percent: int) -> None:
        self._all.add(subject, candidate, harm is not Harm.NONE, percent)
        if harm not in _ROUTINE:
            self._serious.add(subject, candidate, harm is not Harm.NONE, percent)

    def add_pair(self, lost: bool) -> None:
        """Takes a call that both versions ran, and exactly one failed. `lost` means that it was the candidate."""
        self._pairs_lost += lost
        for ratio in (self._all.ratio, self._serious.ratio, self._pairs):
            ratio.add(lost, share=0.5)

    def forget_shares(self) -> None:
        self._all.shares.clear()
        self._serious.shares.clear()

    def alarm(self) -> Alarm | None:
        if self.value < THRESHOLD:
            return None
        stronger = max(self._all, self._serious, key=lambda comparison: comparison.ratio.value)
        pairs_won = self._pairs.failures - self._pairs_lost
        figures = {
            "evidence": round(self.value, 1),
            "threshold": THRESHOLD,
            "failures": stronger.failures,
            "candidate_failures": stronger.candidate_failures,
            "expected_candidate_failures": round(stronger.expected_failures, 1),
            "pairs_lost": self._pairs_lost,
            "pairs_won": pairs_won,
        }
        mostly_pairs = self._pairs_lost - pairs_won > stronger.candidate_failures - stronger.expected_failures + 1
        return Alarm("pairs" if mostly_pairs else "comparison", figures)

    def data(self) -> dict[str, Any]:
        pairs = [self._pairs.by_factor, self._pairs.failures, self._pairs_lost]
        return self._all.data() | {"serious": self._serious.data(), "pairs": pairs}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        evidence = cls()
        evidence._all.load(data)
        evidence._serious.load(data.get("serious", data))  # Version 0.2.0 kept one comparison, and no pairs.
        if "pairs" in data:
            evidence._pairs.by_factor, evidence._pairs.failures, evidence._pairs_lost = data["pairs"]
        return evidence
