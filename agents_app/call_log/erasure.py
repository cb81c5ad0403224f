"""Erasing what is stored about one end user."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast
from pydantic import BaseModel, Field

from agents_app.agents import check_agents
from agents_app.call_log import retention
from agents_app.models import Call, Rollout, TemporarySkill
from agents_app.models.evaluations import TestCase
from agents_app.models.handovers import Handover
from skills_app.changes import Change, change
from skills_app.core import jsontext
from skills_app.core.fields import Strict
from skills_app.models import AuditRecord

ERASED = "(erased)"


class EndUser(Strict):
    user: str = Field(min_length=1, max_length=1000, description="The id that the agent's application sent.")
    agent: str = Field("", description="Only this agent's user. Leave it out to erase the id under every agent.")


class Traces(BaseModel):
    """How many things name the user."""

    calls: int
    chat_turns: int
    temporary_skills: int
    test_cases: int
    pins: int
    audit_records: int


def traces(person: EndUser) -> Traces:
    check_agents([person.agent] if person.agent else [], "agent")
    user = jsontext.storable(person.user)
    return Traces(
        calls=_calls(person).count(),
        chat_turns=Handover.objects.filter(_whose(person)).count(),
        temporary_skills=_temporary_skills(person).count(),
        test_cases=_test_cases(person).count(),
        pins=_pins(user).count(),
        audit_records=len(list(_scrubbed_records(person))),
    )


def erase(actor: str, person: EndUser) -> Traces:
    """The calls go last, since they lead to the rest: an erasure that was cut short can be repeated."""
    found = traces(person)
    with change(actor) as edit:
        Handover.objects.filter(_whose(person)).delete()
        _temporary_skills(person).delete()
        _test_cases(person).delete()
        _unpin(edit, jsontext.storable(person.user))
        AuditRecord.objects.bulk_update(list(_scrubbed_records(person)), ["before", "after"], batch_size=500)
        edit.record("end_user.erase", target=person.agent, after=found.model_dump())
    retention.remove(_calls(person))
    return found


def _whose(person: EndUser) -> Q:
    return Q(user=jsontext.storable(person.user)) & (Q(agent=person.agent) if person.agent else Q())


def _calls(person: EndUser) -> QuerySet[Call]:
    return Call.objects.filter(_whose(person))


def _temporary_skills(person: EndUser) -> QuerySet[TemporarySkill]:
    joined = _calls(person).filter(agent=OuterRef("agent"), conversation=OuterRef("conversation"))
    return TemporarySkill.objects.filter(Exists(joined))


def _test_cases(person: EndUser) -> QuerySet[TestCase]:
    return TestCase.objects.filter(_whose(person) | Exists(_calls(person).filter(id=OuterRef("call_id"))))


def _pins(user: str) -> QuerySet[Rollout]:
    return Rollout.objects.filter(users__contains=[user]).select_related("skill")


def _unpin(edit: Change, user: str) -> None:
    for rollout in _pins(user):
        rollout.users = [pinned for pinned in rollout.users if pinned != user]
        rollout.save(update_fields=["users"])
        edit.save(rollout.skill)


def _scrubbed_records(person: EndUser) -> Iterator[AuditRecord]:
    """The audit records that name the user, with the name taken out. What was done, and by whom, stays."""
    user = jsontext.storable(person.user)
    quoted = jsontext.dumps(user)
    records = AuditRecord.objects.alias(old=Cast("before", TextField()), new=Cast("after", TextField()))
    for record in records.filter(Q(old__contains=quoted) | Q(new__contains=quoted)):
        sides = [record.before, record.after]
        record.before, record.after = scrubbed = [_without(user, side) for side in sides]
        if scrubbed != sides:
            yield record


def _without(user: str, value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without(user, item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without(user, item, key) for item in value]
    return ERASED if value == user and key == "users" else value
