"""What is said to a webhook. A chat service gets all that is waiting as one message."""

from collections import Counter
from collections.abc import Iterator

from django.conf import settings
from django.utils import translation

from skills_app.core.connections.webhooks import Message, fits_chat
from skills_app.core.text import Text
from skills_app.models.notifications import Delivery
from skills_app.notifications.events import SUMMARIES, announcement

_PREFIX = "[agent-skills]"
_MAX_LISTED_CALLS = 3
_MAX_NAMED_SKILLS = 5


def single(delivery: Delivery) -> Message:
    text, page = announcement(delivery.event, delivery.data)
    sent_at = delivery.created_at.isoformat()
    payload = {"type": delivery.event, "timestamp": sent_at, "data": delivery.data, "url": _link(page)}
    return Message(f"msg_{delivery.message_id.hex}", payload, f"{_PREFIX} {_line(delivery, text, page)}")


def merged(waiting: list[Delivery]) -> tuple[Message, list[Delivery]]:
    """One message, and the deliveries that it tells of. Those that do not fit are left for the next."""
    text, told = "", list[Delivery]()
    for line, deliveries in _lines(waiting):
        longer = f"{text}\n{line}" if told else f"{_PREFIX} {line}"
        if told and not fits_chat(longer):
            break
        text, told = longer, told + deliveries
    return Message("", {}, text), told


def _lines(waiting: list[Delivery]) -> Iterator[tuple[str, list[Delivery]]]:
    """A line for each event, but one line for many calls that share an event."""
    counts = Counter(delivery.event for delivery in waiting)
    for delivery in waiting:
        event = delivery.event
        if event not in SUMMARIES or 0 < counts[event] <= _MAX_LISTED_CALLS:
            yield _line(delivery, *announcement(event, delivery.data)), [delivery]
        elif counts.pop(event, 0):
            alike = [each for each in waiting if each.event == event]
            yield _line(delivery, *_summary(alike)), alike


def _summary(alike: list[Delivery]) -> tuple[Text, str]:
    text, page = SUMMARIES[alike[0].event]
    names = [name for name, _ in Counter(each.data["skill"] for each in alike).most_common()]
    skills = ", ".join(names[:_MAX_NAMED_SKILLS]) + ("…" if names[_MAX_NAMED_SKILLS:] else "")
    return Text(text.template, count=len(alike), skills=skills), page


def _line(delivery: Delivery, text: Text, page: str) -> str:
    with translation.override(delivery.webhook.language):
        return f"{translation.gettext(text.template).format(**text.values)} {_link(page)}"


def _link(page: str) -> str:
    return f"{settings.PUBLIC_URL.rstrip('/')}{page}"
