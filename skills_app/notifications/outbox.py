"""The outbox. An event is stored in the transaction that causes it, so it is sent if and only if that commits."""

import uuid
from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from skills_app.models.notifications import Delivery, Webhook


def subscribers(event: str) -> QuerySet[Webhook]:
    return Webhook.objects.filter(enabled=True, events__contains=[event])


def notify(event: str, data: Mapping[str, Any], message_id: uuid.UUID | None = None) -> None:
    """Queue the event for each webhook that wants it. A `message_id` is queued only once."""
    message_id = message_id or uuid.uuid4()
    deliveries = [Delivery(webhook=hook, event=event, data=data, message_id=message_id) for hook in subscribers(event)]
    Delivery.objects.bulk_create(deliveries, ignore_conflicts=True)
