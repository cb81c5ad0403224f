"""What a rollout's calls add up to, for each group of callers. Every call in the log is counted."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib.postgres.aggregates import ArrayAgg
from django.core.cache import cache
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents_app.models import Call
from agents_app.releases.outcomes import BAD_FEEDBACK, FAILED, REFUSED, REPEAT, SUBJECT
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, Status
from skills_app.core.guard.vocabulary import CANDIDATE, LIVE, PINNED
from skills_app.core.statistics.intervals import Estimate, quantile, rate

# An open page asks every few seconds. With more calls than this, the figures are kept: 3 seconds for each so many.
CALLS_TO_COUNT_AFRESH = 20_000

_COUNTED = {
    "refused": Q(status__in=REFUSED),
    "failed": Q(status__in=FAILED),
    "declined": Q(status=Status.DECLINED) & ~REPEAT,
    "disliked": BAD_FEEDBACK,
}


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

    `key` must tell these calls from any others.
    """
    if kept := cache.get(key):
        return kept
    now, subjects = timezone.now(), _by_arm_and_subject(calls)
    counted = [
        _side(calls.filter(arm=arm), [subject for subject in subjects if subject["arm"] == arm])
        for arm in (LIVE, CANDIDATE, PINNED)
    ]
    if multiple := sum(side.calls for side in counted) // CALLS_TO_COUNT_AFRESH:
        cache.set(key, (counted, now), 3 * multiple)
    return counted, None


def _by_arm_and_subject(calls: QuerySet[Call]) -> list[Any]:
    counts = {name: Count("id", filter=condition) for name, condition in _COUNTED.items()}
    durations = ArrayAgg("duration_ms", filter=Q(status__in=(Status.OK, *FAILED), duration_ms__isnull=False))
    return list(calls.values("arm", subject=SUBJECT).annotate(made=Count("id"), durations=durations, **counts))


def _side(calls: QuerySet[Call], subjects: list[Any]) -> Side:
    def share(*names: str) -> Estimate | None:
        return rate([(sum(subject[name] for name in names), subject["made"]) for subject in subjects])

    def total(name: str) -> int:
        return sum(subject[name] for subject in subjects)

    durations = sorted(duration for subject in subjects for duration in subject["durations"] or ())
    rescues = Call.objects.filter(attempt_of=OuterRef("id"), status=Status.OK).exclude(channel__in=EXPERIMENT_CHANNELS)
    return Side(
        subjects=len(subjects),
        calls=total("made"),
        rejections=share("refused"),
        failures=share("failed"),
        rescued=calls.filter(Exists(rescues), status=Status.FAILED).count() if total("failed") else 0,
        declined=total("declined"),
        bad_feedback=total("disliked"),
        harm=share(*_COUNTED),
        p50_ms=quantile(durations, 0.5),
        p95_ms=quantile(durations, 0.95),
    )
