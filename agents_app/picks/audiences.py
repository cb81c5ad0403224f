"""Adding up the stored audiences, erasing a subject from them, and pruning them."""

from collections.abc import Iterable
from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db.models import BigIntegerField, F, Func, Value
from django.db.models.functions import Cast

from agents_app.models import Audience, Rollout
from agents_app.picks.digests import digest
from skills_app.core.statistics.picks import Picks, Sample, picks
from skills_app.models import Skill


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
