"""Figures about calls, read from the rollups."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, DateTimeField, Expression, F, Func, Q, QuerySet, Sum, Value, Window
from django.db.models.functions import RowNumber

from agents_app.call_log import queries
from agents_app.call_log.statistics.periods import PERIODS, Period, hours_ago, round_down, start_of
from agents_app.models import Call, Heartbeat, Rollout
from agents_app.models.rollups import ALL_SKILLS, HOUR, MINUTE, ArgumentMistake, Rollup, Total
from skills_app.accounts.actor import Actor
from skills_app.accounts.ownership import traffic_keys
from skills_app.accounts.policy import Thing, Verb, may_everywhere, require, visible_to
from skills_app.core.statistics.figures import COUNTS, OUTCOMES, Figures
from skills_app.core.statistics.latency import EDGES_MS
from skills_app.models import AuditRecord, Skill, Version

_RELEASES = Q(action__in=["skill.publish", "skill.rollback", "publish.guard_rollback"]) | Q(
    action__startswith="rollout."
)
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


@dataclass(frozen=True)
class Totals:
    """What monitoring reads: the counts of all calls ever made, and the present state of the store."""

    outcomes: dict[tuple[str, int], dict[str, int]]
    """By skill and version, the number of calls with each outcome."""
    latency: list[int]
    """The number of calls in each bucket of `EDGES_MS`."""
    skills: dict[bool, int]
    """How many skills are enabled (True) and disabled (False). Archived ones do not count."""
    rollouts: list[tuple[str, int, int]]
    """Each rollout's skill, version and percentage."""
    held: int
    last_heartbeat: datetime | None


def health(actor: Actor, names: Iterable[str] | None = None, since: datetime | None = None) -> dict[str, Figures]:
    """Each skill's counts, without latency, by default over the last day. A skill with no calls is absent."""
    rows = _rollups(actor).filter(seconds=HOUR, start__gte=since or hours_ago(24)).filter(version__gt=0)
    if names is not None:
        rows = rows.filter(skill__in=list(names))
    return _sums(rows, F("skill"), latency=False)


def by_version(actor: Actor, skill: str, since: datetime | None = None) -> dict[int, Figures]:
    """A skill's figures by version number, newest first."""
    rows = _rollups(actor).filter(skill=skill, seconds=HOUR, version__gt=0)
    if since:
        rows = rows.filter(start__gte=round_down(since, HOUR))
    return dict(sorted(_sums(rows, F("version")).items(), reverse=True))


def versions_with_figures(
    actor: Actor, skill: Skill, since: datetime | None, limit: int
) -> list[tuple[Version, Figures]]:
    """The newest versions that were called, each with its figures."""
    figures = by_version(actor, skill.name, since)
    versions = visible_to(actor, skill.versions.filter(number__in=figures)).only(
        "skill", "number", "label", "description"
    )
    return [(version, figures[version.number]) for version in versions.order_by("-number")[:limit]]


def mistakes(actor: Actor, skill: str, limit: int = 20) -> list[ArgumentMistake]:
    """The parameters that models got wrong most often, in any version."""
    calls = F("rejected") + F("needs_input") + F("repaired")
    rows = visible_to(actor, ArgumentMistake.objects.filter(skill=skill))
    return list(rows.order_by(calls.desc(), "-version", "parameter")[:limit])


def first_counted(actor: Actor) -> datetime | None:
    """Roughly when the first call was made. None if no call has been counted yet."""
    return _all_traffic(actor).order_by("start").values_list("start", flat=True).first()


def timeline(actor: Actor, period: Period) -> Timeline:
    """All calls over time, with the releases made meanwhile. The last slot holds the present."""
    seconds, count = PERIODS[period]
    start, step = start_of(period), timedelta(seconds=seconds)
    rows = _all_traffic(actor).filter(seconds=MINUTE if seconds < HOUR else HOUR, start__gte=start)
    sums = _sums(rows, _slot_of("start", start, step))
    slots = {moment: Slot(moment, sums.get(moment, Figures())) for moment in (start + n * step for n in range(count))}
    for release in _releases(actor, start, step):
        if slot := slots.get(release.slot):
            slot.releases.append(release)
            slot.more_releases = release.in_slot - len(slot.releases)
    return Timeline(list(slots.values()))


def totals(actor: Actor) -> Totals:
    rows = visible_to(actor, Total.objects.all())
    counts = rows.exclude(skill=ALL_SKILLS).values_list("skill", "version", *OUTCOMES)
    skills, rollouts = visible_to(actor, Skill.objects.filter(archived=False)), visible_to(actor, Rollout.objects.all())
    return Totals(
        outcomes={(skill, version): dict(zip(OUTCOMES, sums, strict=True)) for skill, version, *sums in counts},
        latency=rows.filter(skill=ALL_SKILLS).values_list("latency", flat=True).first() or [0] * len(EDGES_MS),
        skills=dict(skills.values_list("enabled").annotate(Count("id"))),
        rollouts=list(rollouts.values_list("skill__name", "version__number", "percent")),
        held=queries.held(visible_to(actor, Call.objects.all())).count(),
        last_heartbeat=last_heartbeat(actor),
    )


def last_heartbeat(actor: Actor) -> datetime | None:
    """When the background jobs, which count the calls, last ran."""
    require(actor, Verb.READ, Thing.CALL)
    return Heartbeat.objects.values_list("at", flat=True).first()


def _rollups(actor: Actor) -> QuerySet[Rollup]:
    return visible_to(actor, Rollup.objects.all())


def _all_traffic(actor: Actor) -> QuerySet[Rollup]:
    """Sums in which each call that the actor may read is counted exactly once."""
    everywhere = may_everywhere(actor, Verb.READ, Thing.CALL)
    return _rollups(actor).filter(skill__in=[ALL_SKILLS] if everywhere else traffic_keys(actor.roles.keys()))


def _releases(actor: Actor, start: datetime, step: timedelta) -> QuerySet[Any]:
    slot = _slot_of("at", start, step)
    return (
        visible_to(actor, AuditRecord.objects.filter(_RELEASES, at__gte=start))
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
