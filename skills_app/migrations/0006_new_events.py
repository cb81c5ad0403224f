from typing import Any

from django.db import migrations

OLD = ["rollout.guard_rollback", "approval.waiting", "upstream.changed"]
NEW = [
    *("skill.failing", "skill.recovered", "publish.guard_rollback"),
    *("rollout.picked_less", "call.unknown", "call.conflict"),
]


def subscribe_to_new_events(apps: Any, _: Any) -> None:
    """A webhook that had every event still has every event. One that had chosen some keeps its choice."""
    for webhook in apps.get_model("skills_app", "Webhook").objects.filter(events__contains=OLD):
        webhook.events += [event for event in NEW if event not in webhook.events]
        webhook.save(update_fields=["events"])


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0005_version_releases"),)

    operations = (migrations.RunPython(subscribe_to_new_events, migrations.RunPython.noop),)
