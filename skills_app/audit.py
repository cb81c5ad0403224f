"""Reading the audit log."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Q, QuerySet

from skills_app.core.jsontext import storable
from skills_app.models import AuditRecord


def audit_records(filters: Mapping[str, Any]) -> QuerySet[AuditRecord]:
    """Newest first. `action` is a whole action, as `skill.publish` is, or only its subject, as `skill` is."""
    exact = {name: storable(filters[name]) for name in ("skill", "actor", "target") if filters.get(name)}
    records = AuditRecord.objects.filter(**exact)
    if action := storable(filters.get("action", "")):
        records = records.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    if words := storable(filters.get("q", "").strip()):
        records = records.filter(Q(skill__icontains=words) | Q(target__icontains=words) | Q(actor__icontains=words))
    if filters.get("since"):
        records = records.filter(at__gte=filters["since"])
    if filters.get("until"):
        records = records.filter(at__lt=filters["until"])
    return records.order_by("-id")
