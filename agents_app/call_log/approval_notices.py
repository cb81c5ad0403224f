"""Announces calls that wait for an operator. It reads the log, so the call path does no work for it."""

from agents_app.call_log import calls
from skills_app.core.calls.vocabulary import TRIAL_CHANNELS
from skills_app.models.notifications import Delivery
from skills_app.notifications.outbox import APPROVAL_WAITING, notify, subscribers

BATCH = 100


def announce_waiting() -> None:
    """Once for each call. Those that the end user confirms in the conversation need no operator."""
    if not subscribers(APPROVAL_WAITING).exists():
        return
    held = calls.for_operators(calls.waiting()).exclude(channel__in=TRIAL_CHANNELS)
    announced = Delivery.objects.filter(event=APPROVAL_WAITING).values("message_id")
    for call in held.exclude(id__in=announced).values("id", "skill", "agent", "deadline")[:BATCH]:
        expiry = call["deadline"] and call["deadline"].isoformat()
        data = {"call_id": str(call["id"]), "skill": call["skill"], "agent": call["agent"], "expires_at": expiry}
        notify(APPROVAL_WAITING, data, message_id=call["id"])
