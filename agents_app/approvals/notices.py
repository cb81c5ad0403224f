"""Notifies webhooks of calls that wait for an operator. It runs in the background, so it slows no call."""

from agents_app.call_log import queries
from agents_app.models import Call
from skills_app.accounts.ownership import calls_decided_by
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS
from skills_app.models.notifications import Delivery
from skills_app.notifications.events import APPROVAL_WAITING
from skills_app.notifications.outbox import notify, subscribers

BATCH = 100


def announce_waiting() -> None:
    """Announce each call once. A call that its end user can confirm is not announced."""
    listening = set(subscribers(APPROVAL_WAITING).values_list("team", flat=True))
    if not listening:
        return
    calls = Call.objects.filter(calls_decided_by(listening))
    held = queries.held(calls).filter(queries.NEEDS_OPERATOR).exclude(channel__in=EXPERIMENT_CHANNELS)
    announced = Delivery.objects.filter(event=APPROVAL_WAITING).values("message_id")
    for call in held.exclude(id__in=announced).values("id", "skill", "agent", "deadline")[:BATCH]:
        expiry = call["deadline"] and call["deadline"].isoformat()
        data = {"call_id": str(call["id"]), "skill": call["skill"], "agent": call["agent"], "expires_at": expiry}
        notify(APPROVAL_WAITING, data, message_id=call["id"])
