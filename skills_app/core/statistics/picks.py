"""Counting subjects from samples of a fixed size, and testing whether one version is picked less than another."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from skills_app.core.statistics.intervals import Estimate, rate

DIGESTS = 2**62
"""A subject's digest is spread evenly from 0 up to this."""

EVIDENCE_NEEDED = 50
CLEARLY_LESS = 0.8
"""A rollout is held only if the candidate is picked at most this fraction as often as the live version."""
_ODDS_RATIOS = (0.5, 0.25, 0.1, 0.01)


@dataclass(frozen=True)
class Sample:
    """A sample of a set of subjects: all those whose digest is below `ceiling`.

    A subject has the same digest in every sample. So samples can be joined and intersected, and adding a subject twice
    changes nothing.
    """

    digests: frozenset[int] = frozenset()
    ceiling: int = DIGESTS

    @classmethod
    def union(cls, samples: Iterable[Self]) -> Self:
        samples = list(samples)
        ceiling = min((sample.ceiling for sample in samples), default=DIGESTS)
        joined = frozenset[int]().union(*(sample.digests for sample in samples))
        return cls(frozenset(filter(ceiling.__gt__, joined)), ceiling)

    def at_most(self, size: int) -> Self:
        if len(self.digests) <= size:
            return self
        ordered = sorted(self.digests)
        return type(self)(frozenset(ordered[:size]), ordered[size])

    def without(self, other: Self) -> Self:
        return type(self)(self.digests - other.digests, self.ceiling)


@dataclass(frozen=True)
class Picks:
    offered: int
    """The subjects who were offered a version."""
    called: int
    """Those of them who called it."""
    share: Estimate | None
    estimated: bool
    """True if there were too many subjects to count each one."""


def tally(offered: Sample, called: Sample) -> tuple[int, int]:
    """Among the subjects that both samples cover: how many were offered a version, and how many of those called it."""
    covered = {digest for digest in offered.digests if digest < called.ceiling}
    return len(covered), len(covered & called.digests)


def picks(offered: Sample, called: Sample) -> Picks:
    covered, callers = tally(offered, called)
    share = rate([(1, 1)] * callers + [(0, 1)] * (covered - callers))
    subjects = round(len(offered.digests) * DIGESTS / offered.ceiling)
    estimated = min(offered.ceiling, called.ceiling) < DIGESTS
    return Picks(subjects, round(subjects * share.value) if share else 0, share, estimated)


def is_picked_less(live: tuple[int, int], candidate: tuple[int, int]) -> bool:
    """Whether clearly fewer subjects call the candidate than the live version. Each argument is a `tally`.

    The subjects must have been divided between the versions at random, and both tallies must cover the same period.
    """
    (live_offered, live_callers), (offered, callers) = live, candidate
    if not offered or not live_callers or callers / offered > CLEARLY_LESS * live_callers / live_offered:
        return False
    return _evidence(live_offered, offered, live_callers + callers, callers) >= EVIDENCE_NEEDED


def _evidence(live_offered: int, offered: int, all_callers: int, callers: int) -> float:
    """How much likelier this split of the callers is if the candidate is picked less than if both are picked alike.

    Unlike a p-value, such a likelihood ratio seldom grows large by chance however often it is looked at.
    """
    splits = range(max(0, all_callers - live_offered), min(offered, all_callers) + 1)
    ways = {split: _log_choose(offered, split) + _log_choose(live_offered, all_callers - split) for split in splits}

    def log_likelihood(odds_ratio: float) -> float:
        weights = [log_ways + (split - callers) * math.log(odds_ratio) for split, log_ways in ways.items()]
        top = max(weights)
        return ways[callers] - top - math.log(sum(math.exp(weight - top) for weight in weights))

    as_often = log_likelihood(1)
    return sum(math.exp(min(log_likelihood(ratio) - as_often, 100)) for ratio in _ODDS_RATIOS) / len(_ODDS_RATIOS)


def _log_choose(items: int, chosen: int) -> float:
    return math.lgamma(items + 1) - math.lgamma(chosen + 1) - math.lgamma(items - chosen + 1)
