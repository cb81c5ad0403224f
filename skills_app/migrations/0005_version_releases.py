from typing import Any

from django.db import migrations, models


def read_the_audit_log(apps: Any, _: Any) -> None:
    """Until now, only the audit log knew which versions had been live or rolled out."""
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
    dependencies = (("skills_app", "0004_voiding_sessions_and_links"),)

    operations = (
        migrations.AddField("version", "retired_at", models.DateTimeField(null=True)),
        migrations.AddField("version", "tried_at", models.DateTimeField(null=True)),
        migrations.RunPython(read_the_audit_log, migrations.RunPython.noop),
    )
