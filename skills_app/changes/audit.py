"""Reading the audit log."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from skills_app.core.values.jsontext import dumps, storable
from skills_app.models import AuditRecord


class Switch(NamedTuple):
    """An update that set one field to true or false, and matters enough to have a name of its own."""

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


def audit_records(filters: Mapping[str, Any]) -> QuerySet[AuditRecord]:
    """Newest first. `action` is a whole action, as `skill.publish` is, its subject, as `skill` is, or a switch."""
    exact = {name: storable(filters[name]) for name in ("skill", "actor", "target") if filters.get(name)}
    records = AuditRecord.objects.filter(**exact)
    action = storable(filters.get("action", ""))
    if action in SWITCHES:
        records = _switching(records, SWITCHES[action])
    elif action:
        records = records.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    if words := storable(filters.get("q", "").strip()):
        records = records.filter(Q(skill__icontains=words) | Q(target__icontains=words) | Q(actor__icontains=words))
    if filters.get("since"):
        records = records.filter(at__gte=filters["since"])
    if filters.get("until"):
        records = records.filter(at__lt=filters["until"])
    return records.order_by("-id")


def _switching(records: QuerySet[AuditRecord], switch: Switch) -> QuerySet[AuditRecord]:
    member = dumps({switch.field: switch.value})[1:-1]
    as_text = records.alias(old=Cast("before", TextField()), new=Cast("after", TextField()))
    return as_text.filter(action=switch.action, new__contains=member).exclude(old__contains=member)
