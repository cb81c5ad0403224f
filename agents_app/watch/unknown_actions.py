"""Notifies webhooks of actions whose outcome is unknown."""

import uuid
from datetime import datetime, timedelta

from django.db.models import Min
from django.utils import timezone

from agents_app.call_log import queries
from agents_app.models import Call
from skills_app.accounts.ownership import calls_decided_by
from skills_app.models.notifications import Delivery
from skills_app.notifications.events import CALL_UNKNOWN
from skills_app.notifications.outbox import notify, subscribers

NEWS_FOR = timedelta(days=1)
BATCH = 100


def announce_unknown() -> None:
    """Announce each action once, but none from before the webhook subscribed.

    A workflow is announced in place of its unknown step.
    """
    for team, since in subscribers(CALL_UNKNOWN).values_list("team").annotate(Min("listening_since")):
        _announce(team, max(since, timezone.now() - NEWS_FOR))


def _announce(team: str, since: datetime) -> None:
    unknown = queries.unsettled(Call.objects.filter(calls_decided_by([team]), parent=None, finished_at__gt=since))
    # Derive a new id for the message, since the call's `approval.waiting` message may have used the call's own.
    rows = unknown.values("id", "skill", "agent", "finished_at")
    calls = {uuid.uuid5(call["id"], CALL_UNKNOWN): call for call in rows}
    sent = Delivery.objects.filter(event=CALL_UNKNOWN, created_at__gt=since).values_list("message_id", flat=True)
    for message_id in list(calls.keys() - set(sent))[:BATCH]:
        call = calls[message_id]
        data = {"call_id": str(call["id"]), "skill": call["skill"], "agent": call["agent"]}
        notify(CALL_UNKNOWN, data, message_id, team, happened_at=call["finished_at"])
