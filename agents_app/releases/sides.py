"""What a rollout's calls add up to, for each group of callers. Every call in the log is counted."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.contrib.postgres.aggregates import ArrayAgg
from django.core.cache import cache
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents_app.models import Call
from agents_app.releases.outcomes import BAD_FEEDBACK, FAILED, REPEAT, SUBJECT_HASH
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, REFUSED, Status
from skills_app.core.guard.vocabulary import CANDIDATE, LIVE, PINNED
from skills_app.core.statistics.intervals import Estimate, quantile, rate

# An open page asks for the figures every few seconds. They are cached for 3 seconds for each this many calls.
CALLS_TO_COUNT_AFRESH = 20_000

_ARMS = (LIVE, CANDIDATE, PINNED)
_HARMS = {
    "refused": Q(status__in=REFUSED),
    "failed": Q(status__in=FAILED),
    "declined": Q(status=Status.DECLINED) & ~REPEAT,
    "disliked": BAD_FEEDBACK,
}


class _Tally(NamedTuple):
    """How many calls one subject made, and how many of them came to each of `_HARMS`."""

    made: int
    refused: int
    failed: int
    declined: int
    disliked: int


@dataclass(frozen=True)
class Side:
    """The figures for one group of callers. The rates are shares of its calls."""

    subjects: int
    calls: int
    rejections: Estimate | None
    """Rejected, or waiting for something from the user."""
    failures: Estimate | None
    rescued: int
    """The failures that the live version answered."""
    declined: int
    bad_feedback: int
    harm: Estimate | None
    """All of these together."""
    p50_ms: Estimate | None
    p95_ms: Estimate | None


def sides(calls: QuerySet[Call], key: str) -> tuple[list[Side], datetime | None]:
    """The live, candidate and pinned sides, and when they were counted if that was not just now.

    The figures may be cached under `key`, so no other set of calls may have the same key.
    """
    if kept := cache.get(key):
        return kept
    now, tallies, durations = timezone.now(), _tallies_by_arm(calls), _durations_by_arm(calls)
    counted = [_side(calls.filter(arm=arm), tallies[arm], sorted(durations[arm] or ())) for arm in _ARMS]
    if multiple := sum(side.calls for side in counted) // CALLS_TO_COUNT_AFRESH:
        cache.set(key, (counted, now), 3 * multiple)
    return counted, None


def _tallies_by_arm(calls: QuerySet[Call]) -> dict[str, dict[_Tally, int]]:
    """Each tally with the number of subjects who have it. Thousands of subjects share only a few tallies."""
    counts = {name: Count("id", filter=condition) for name, condition in _HARMS.items()}
    by_subject = calls.values("arm", subject=SUBJECT_HASH).annotate(made=Count("id"), **counts)
    alike = Counter(by_subject.values_list("arm", *_Tally._fields))
    return {arm: {_Tally(*row[1:]): subjects for row, subjects in alike.items() if row[0] == arm} for arm in _ARMS}


def _durations_by_arm(calls: QuerySet[Call]) -> dict[str, list[float] | None]:
    ran = calls.filter(status__in=(Status.OK, *FAILED), duration_ms__isnull=False)
    return ran.aggregate(**{arm: ArrayAgg("duration_ms", filter=Q(arm=arm)) for arm in _ARMS})


def _side(calls: QuerySet[Call], tallies: dict[_Tally, int], durations: list[float]) -> Side:
    def share(*names: str) -> Estimate | None:
        by_subject = []
        for tally, subjects in tallies.items():
            by_subject += [(sum(getattr(tally, name) for name in names), tally.made)] * subjects
        return rate(by_subject)

    def total(name: str) -> int:
        return sum(getattr(tally, name) * subjects for tally, subjects in tallies.items())

    rescues = Call.objects.filter(attempt_of=OuterRef("id"), status=Status.OK).exclude(channel__in=EXPERIMENT_CHANNELS)
    return Side(
        subjects=sum(tallies.values()),
        calls=total("made"),
        rejections=share("refused"),
        failures=share("failed"),
        rescued=calls.filter(Exists(rescues), status=Status.FAILED).count() if total("failed") else 0,
        declined=total("declined"),
        bad_feedback=total("disliked"),
        harm=share(*_HARMS),
        p50_ms=quantile(durations, 0.5),
        p95_ms=quantile(durations, 0.95),
    )
