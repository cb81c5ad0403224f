from typing import Any

from django.db import migrations, models

EARLIER = [
    *("skill.failing", "skill.recovered", "publish.guard_rollback", "rollout.guard_rollback", "rollout.picked_less"),
    *("approval.waiting", "call.unknown", "call.conflict", "upstream.changed"),
]


def subscribe_to_change_requests(apps: Any, _: Any) -> None:
    """A webhook that had every event still has every event. One that had chosen some keeps its choice."""
    for webhook in apps.get_model("skills_app", "Webhook").objects.filter(events__contains=EARLIER):
        webhook.events = list(dict.fromkeys([*webhook.events, "change.waiting"]))
        webhook.save(update_fields=["events"])


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0012_stdio_servers"),)

    operations = (
        migrations.AddField("auditrecord", "approved_by", models.TextField(db_default="", default="")),
        migrations.RunPython(subscribe_to_change_requests, migrations.RunPython.noop),
    )
