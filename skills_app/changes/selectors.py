"""Reading the audit log, on behalf of an actor."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.jsontext import dumps
from skills_app.models import AuditRecord


class Switch(NamedTuple):
    """An update that set one field to true or false. The audit log can filter by it, as if it were an action."""

    action: str
    field: str
    value: bool


SWITCHES = {
    "skill.archive": Switch("skill.update", "archived", True),
    "skill.unarchive": Switch("skill.update", "archived", False),
    "skill.switch_off": Switch("skill.update", "enabled", False),
    "skill.switch_on": Switch("skill.update", "enabled", True),
    "skill.gate_off": Switch("skill.update", "require_evaluation", False),
    "skill.gate_on": Switch("skill.update", "require_evaluation", True),
    "agent.switch_off": Switch("agent.update", "enabled", False),
    "agent.switch_on": Switch("agent.update", "enabled", True),
    "webhook.switch_off": Switch("webhook.update", "enabled", False),
    "webhook.switch_on": Switch("webhook.update", "enabled", True),
    "user.deactivate": Switch("user.update", "active", False),
    "user.activate": Switch("user.update", "active", True),
}


def audit_records(actor: Actor, filters: Mapping[str, Any]) -> QuerySet[AuditRecord]:
    """Newest first.

    The filter `action` takes one action (`skill.publish`), all of a subject's actions (`skill`), or a name from
    `SWITCHES`. The filter `older_than` takes a record's id.
    """
    exact = {name: filters[name] for name in ("skill", "actor", "target") if filters.get(name)}
    records = policy.visible_to(actor, AuditRecord.objects.filter(**exact))
    action = filters.get("action", "")
    if action in SWITCHES:
        records = _switching(records, SWITCHES[action])
    elif action:
        records = records.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    if words := filters.get("q", "").strip():
        records = records.filter(Q(skill__icontains=words) | Q(target__icontains=words) | Q(actor__icontains=words))
    if filters.get("since"):
        records = records.filter(at__gte=filters["since"])
    if filters.get("until"):
        records = records.filter(at__lt=filters["until"])
    if filters.get("older_than") is not None:
        records = records.filter(id__lt=filters["older_than"])
    return records.order_by("-id")


def get_audit_record(actor: Actor, record_id: int) -> AuditRecord:
    record = audit_records(actor, {}).filter(id=record_id).first()
    if record is None:
        raise NotFound(Text("There is nothing at this address."))
    return record


def _switching(records: QuerySet[AuditRecord], switch: Switch) -> QuerySet[AuditRecord]:
    """`before` and `after` are stored as JSON text, so this looks for text such as `"enabled":false` in them."""
    member = dumps({switch.field: switch.value})[1:-1]
    as_text = records.alias(old=Cast("before", TextField()), new=Cast("after", TextField()))
    return as_text.filter(action=switch.action, new__contains=member).exclude(old__contains=member)
