"""What the stored audiences add up to."""

from collections.abc import Iterable

from django.contrib.postgres.fields import ArrayField
from django.db.models import BigIntegerField, F, Func, Value
from django.db.models.functions import Cast

from agents_app.models import Audience
from agents_app.picks.digests import digest
from skills_app.core.statistics.picks import Picks, Sample, picks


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
