"""Figures about calls, read from the rollups."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from django.db.models import Count, DateTimeField, Expression, F, Func, Q, QuerySet, Sum, Value, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from agents_app.models.rollups import ALL_SKILLS, HOUR, MINUTE, ArgumentMistake, Rollup
from skills_app.core.statistics.figures import COUNTS, Figures
from skills_app.core.statistics.latency import EDGES_MS
from skills_app.models import AuditRecord

Period = Literal["1h", "24h", "7d", "30d", "1y"]

# The seconds in one slot of a period's timeline, and the number of slots.
PERIODS: dict[Period, tuple[int, int]] = {
    "1h": (MINUTE, 60),
    "24h": (30 * MINUTE, 48),
    "7d": (3 * HOUR, 56),
    "30d": (12 * HOUR, 60),
    "1y": (7 * 24 * HOUR, 53),
}
_RELEASES = Q(action__in=["skill.publish", "skill.rollback"]) | Q(action__startswith="rollout.")
_RELEASES_PER_SLOT = 3


@dataclass
class Slot:
    start: datetime
    figures: Figures
    releases: list[AuditRecord] = field(default_factory=list)
    more_releases: int = 0


@dataclass(frozen=True)
class Timeline:
    slots: list[Slot]

    @property
    def start(self) -> datetime:
        return self.slots[0].start

    def total(self) -> Figures:
        return Figures.total(slot.figures for slot in self.slots)


def health(names: Iterable[str] | None = None, since: datetime | None = None) -> dict[str, Figures]:
    """Each skill's counts, without latency, by default over the last day. A skill with no calls is absent."""
    rows = Rollup.objects.filter(seconds=HOUR, start__gte=since or hours_ago(24)).exclude(skill=ALL_SKILLS)
    if names is not None:
        rows = rows.filter(skill__in=list(names))
    return _sums(rows, F("skill"), latency=False)


def hours_ago(hours: int) -> datetime:
    """The start of the hour in which that moment fell, as a skill's figures are kept by the hour."""
    return _floor(timezone.now() - timedelta(hours=hours), HOUR)


def by_version(skill: str, since: datetime | None = None) -> dict[int, Figures]:
    """Newest version first."""
    rows = Rollup.objects.filter(skill=skill, seconds=HOUR)
    if since:
        rows = rows.filter(start__gte=_floor(since, HOUR))
    return dict(sorted(_sums(rows, F("version")).items(), reverse=True))


def mistakes(skill: str, limit: int = 20) -> list[ArgumentMistake]:
    """The parameters that models got wrong most often, in any version."""
    calls = F("rejected") + F("needs_input") + F("repaired")
    return list(ArgumentMistake.objects.filter(skill=skill).order_by(calls.desc(), "-version", "parameter")[:limit])


def first_counted() -> datetime | None:
    return Rollup.objects.order_by("start").values_list("start", flat=True).first()


def start_of(period: Period) -> datetime:
    seconds, count = PERIODS[period]
    return _floor(timezone.now(), seconds) - timedelta(seconds=seconds * (count - 1))


def timeline(period: Period) -> Timeline:
    """All calls over time, with the releases made meanwhile. The last slot holds the present."""
    seconds, count = PERIODS[period]
    start, step = start_of(period), timedelta(seconds=seconds)
    rows = Rollup.objects.filter(skill=ALL_SKILLS, seconds=MINUTE if seconds < HOUR else HOUR, start__gte=start)
    sums = _sums(rows, _slot_of("start", start, step))
    slots = {moment: Slot(moment, sums.get(moment, Figures())) for moment in (start + n * step for n in range(count))}
    for release in _releases(start, step):
        if slot := slots.get(release.slot):
            slot.releases.append(release)
            slot.more_releases = release.in_slot - len(slot.releases)
    return Timeline(list(slots.values()))


def _releases(start: datetime, step: timedelta) -> QuerySet[Any]:
    slot = _slot_of("at", start, step)
    return (
        AuditRecord.objects.filter(_RELEASES, at__gte=start)
        .annotate(
            slot=slot,
            in_slot=Window(Count("id"), partition_by=slot),
            place=Window(RowNumber(), partition_by=slot, order_by="-id"),
        )
        .filter(place__lte=_RELEASES_PER_SLOT)
        .order_by("id")
    )


def _sums(rows: QuerySet[Rollup], key: F | Expression, *, latency: bool = True) -> dict[Any, Figures]:
    columns = [*COUNTS, *(f"latency__{bucket}" for bucket in range(len(EDGES_MS) if latency else 0))]
    sums = {f"sum_{number}": Sum(column) for number, column in enumerate(columns)}
    groups = rows.values(key=key).annotate(**sums).values_list("key", *sums)
    return {
        group: Figures(**dict(zip(COUNTS, counts, strict=False)), latency=counts[len(COUNTS) :])
        for group, *counts in groups
    }


def _slot_of(column: str, start: datetime, step: timedelta) -> Func:
    return Func(Value(step), column, Value(start), function="date_bin", output_field=DateTimeField())


def _floor(moment: datetime, seconds: int) -> datetime:
    return datetime.fromtimestamp(moment.timestamp() // seconds * seconds, UTC)
