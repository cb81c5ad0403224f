"""Adding up the stored audiences, erasing a subject from them, and pruning them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import connection
from django.db.models import BigIntegerField, F, Func, Value
from django.db.models.functions import Cast

from agents_app.models import Audience, Rollout
from agents_app.picks.digests import digest
from skills_app.core.statistics.picks import Picks, Sample, picks
from skills_app.models import Skill

# This does what `Sample.union` does, in Postgres. Every release of any of an agent's skills starts a new audience for
# its list, so a version can be in hundreds of audiences that hold mostly the same subjects.
_JOINED_BY_VERSION = f"""
    WITH naming AS (
        SELECT version, called, digests, ceiling FROM {Audience._meta.db_table}, unnest(versions) AS version
        WHERE versions && %(versions)s::bigint[] AND version = ANY(%(versions)s::bigint[])
    )
    SELECT version, called, ceiling, ARRAY(
        SELECT digest FROM (
            SELECT DISTINCT unnest(digests) AS digest FROM naming
            WHERE naming.version = lowest.version AND naming.called = lowest.called
        ) AS subjects WHERE digest < lowest.ceiling
    )
    FROM (SELECT version, called, min(ceiling) AS ceiling FROM naming GROUP BY version, called) AS lowest
"""


def samples_by_version(version_ids: Collection[int]) -> dict[int, tuple[Sample, Sample]]:
    """Who was offered each of these versions, and who called it. A version that is in no audience is left out."""
    samples: defaultdict[int, dict[bool, Sample]] = defaultdict(lambda: {False: Sample(), True: Sample()})
    with connection.cursor() as cursor:
        cursor.execute(_JOINED_BY_VERSION, {"versions": list(version_ids)})
        for version, called, ceiling, digests in cursor.fetchall():
            samples[version][called] = Sample(frozenset(digests), ceiling)
    return {version: (by_called[False], by_called[True]) for version, by_called in samples.items()}


def joined(audiences: Iterable[Audience]) -> Sample:
    return Sample.union(Sample(frozenset(audience.digests), audience.ceiling) for audience in audiences)


def offered_and_called(audiences: list[Audience]) -> tuple[Sample, Sample]:
    return joined(each for each in audiences if not each.called), joined(each for each in audiences if each.called)


def picks_of(audiences: Iterable[Audience]) -> Picks:
    return picks(*offered_and_called(list(audiences)))


def forget(subject: str) -> None:
    gone = digest(subject)
    remaining = Func(
        F("digests"),
        Cast(Value(gone), BigIntegerField()),
        function="array_remove",
        output_field=ArrayField(BigIntegerField()),
    )
    Audience.objects.filter(digests__contains=[gone]).update(digests=remaining)


def prune(unused_since: datetime) -> None:
    """Delete unused audiences, except a running rollout's and a live version's callers.

    Without those, the share of subjects who call a version would seem to drop.
    """
    old = Audience.objects.filter(updated_at__lt=unused_since).exclude(rollout__in=Rollout.objects.values("id"))
    old.exclude(called=True, versions__0__in=Skill.objects.exclude(live=None).values("live")).delete()
