"""Reading the audit log."""

from datetime import datetime

from django.db.models import Q, QuerySet

from skills_app.core.jsontext import storable
from skills_app.models import AuditRecord


def audit_records(
    *,
    skill: str = "",
    actor: str = "",
    action: str = "",
    target: str = "",
    q: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[AuditRecord]:
    """Newest first. `action` is a whole action, as `skill.publish` is, or only its subject, as `skill` is."""
    exact = {"skill": skill, "actor": actor, "target": target}
    records = AuditRecord.objects.filter(**{name: storable(value) for name, value in exact.items() if value})
    if action := storable(action):
        records = records.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    if q := storable(q.strip()):
        records = records.filter(Q(skill__icontains=q) | Q(target__icontains=q) | Q(actor__icontains=q))
    if since:
        records = records.filter(at__gte=since)
    if until:
        records = records.filter(at__lt=until)
    return records.order_by("-id")
