from importlib import import_module

from django.apps import apps

from skills_app.models import Webhook
from skills_app.notifications.events import EVENTS


def test_a_webhook_that_had_every_event_gets_the_new_ones(unique, cleanup):
    had = ["rollout.guard_rollback", "approval.waiting", "upstream.changed"]
    hooks = [
        Webhook.objects.create(name=unique("hook"), events=each) for each in (had, [*had, "call.conflict"], had[:2])
    ]
    stored = Webhook.objects.filter(id__in=[hook.id for hook in hooks]).order_by("id")
    cleanup.callback(stored.delete)

    import_module("skills_app.migrations.0005_existing_rows").subscribe_to_new_events(apps, None)

    assert [sorted(hook.events) for hook in stored] == [sorted(EVENTS), sorted(EVENTS), sorted(had[:2])]
