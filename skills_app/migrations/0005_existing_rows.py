"""Brings the rows that 0.2.0 stored up to date."""

from typing import Any

from django.db import migrations

# Without this, activating a deactivated user would bring their old sessions back.
END_SESSIONS_OF_THE_DEACTIVATED = "UPDATE skills_app_user SET deactivated_at = now() WHERE NOT is_active"
GIVE_AUDIT_RECORDS_TO_THE_DEFAULT_TEAM = """
    UPDATE skills_app_auditrecord SET team = 'default'
    WHERE split_part(action, '.', 1) IN ('agent', 'key', 'connection', 'webhook', 'group', 'case')
"""

OLD_EVENTS = ["rollout.guard_rollback", "approval.waiting", "upstream.changed"]
NEW_EVENTS = [
    *("skill.failing", "skill.recovered", "publish.guard_rollback"),
    *("rollout.picked_less", "call.unknown", "call.conflict", "change.waiting"),
]


def subscribe_to_new_events(apps: Any, _: Any) -> None:
    """A webhook that had every event still has every event. One that had chosen some keeps its choice."""
    for webhook in apps.get_model("skills_app", "Webhook").objects.filter(events__contains=OLD_EVENTS):
        webhook.events += [event for event in NEW_EVENTS if event not in webhook.events]
        webhook.save(update_fields=["events"])


def read_the_audit_log(apps: Any, _: Any) -> None:
    """In 0.2.0, only the audit log knew which versions had been live or rolled out."""
    versions = apps.get_model("skills_app", "Version").objects
    records = apps.get_model("skills_app", "AuditRecord").objects
    for record in (
        records.filter(action__in=("skill.publish", "skill.rollback", "rollout.set")).order_by("id").iterator()
    ):
        before, after, own = record.before or {}, record.after, versions.filter(skill__name=record.skill)
        if record.action == "rollout.set":
            if before.get("version") != after["version"]:
                own.filter(number=after["version"]).update(tried_at=record.at)
        elif before["live_version"] not in (None, after["live_version"]):
            own.filter(number=before["live_version"]).update(retired_at=record.at)


class Migration(migrations.Migration):
    dependencies = [("skills_app", "0004_teams")]

    operations = [
        migrations.RunSQL([END_SESSIONS_OF_THE_DEACTIVATED, GIVE_AUDIT_RECORDS_TO_THE_DEFAULT_TEAM]),
        migrations.RunPython(subscribe_to_new_events),
        migrations.RunPython(read_the_audit_log),
    ]
