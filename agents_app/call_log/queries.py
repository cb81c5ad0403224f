"""Queries of the call log that selectors, services and tasks share. They check no rights."""

from collections.abc import Collection, Sequence
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Cast, StrIndex
from django.db.models.lookups import GreaterThan

from agents_app.models import Call
from skills_app.core.calls.vocabulary import Channel, Status
from skills_app.core.definition.fields import Definition
from skills_app.models import Version

# The condition for a held call that its end user cannot confirm.
NEEDS_OPERATOR = GreaterThan(StrIndex("confirmation", Value('"confirm_by":"operator"')), 0)


def held(calls: QuerySet[Call]) -> QuerySet[Call]:
    """The calls that wait for a person. Of a workflow that paused at a step, only that step is included."""
    waiting = calls.filter(status=Status.AWAITING_CONFIRMATION)
    return waiting.alias(own_id_at=StrIndex("confirmation", Cast("id", TextField()))).filter(own_id_at__gt=0)


def unsettled(calls: QuerySet[Call]) -> QuerySet[Call]:
    """The unknown actions that have no finding yet. A workflow is included in place of its unknown step."""
    unknown_workflow = Call.objects.filter(status=Status.UNKNOWN, id=OuterRef("parent"))
    return calls.filter(status=Status.UNKNOWN, finding__isnull=True).exclude(Exists(unknown_workflow))


def rescued_by() -> Case:
    """For a candidate's failed call, the id of the call whose answer the agent got in its place. Otherwise null."""
    rescues = Call.objects.filter(attempt_of=OuterRef("id"), status=Status.OK).exclude(channel=Channel.REPLAY)
    return Case(When(status=Status.FAILED, then=Subquery(rescues.values("id")[:1])))


def with_workflows(ids: Collection[UUID]) -> set[UUID]:
    """These calls, the workflows that they are steps of, and all of those workflows' steps, at any depth."""
    related: set[UUID] = set()
    added = set(ids)
    while added:
        related |= added
        parents = Call.objects.filter(id__in=added, parent__isnull=False).values_list("parent", flat=True)
        steps = Call.objects.filter(parent__in=added).values_list("id", flat=True)
        added = {*filter(None, parents), *steps} - related
    return related


def definitions(versions: QuerySet[Version], calls: Sequence[Call]) -> dict[UUID, Definition]:
    """The definition that each call ran, by the call's id. A call to a temporary or unavailable skill has none."""
    wanted = Q(*(Q(skill__name=call.skill, number=call.version) for call in calls if call.version), _connector=Q.OR)
    rows = versions.filter(wanted).select_related("skill") if wanted else []
    found = {(version.skill.name, version.number): version.definition for version in rows}
    return {call.id: ran for call in calls if (ran := found.get((call.skill, call.version or 0)))}
