"""The outbox. An event is stored in the transaction that causes it, so it is sent if and only if that commits."""

import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from skills_app.accounts.ownership import team_of_agent
from skills_app.models import Connection, Skill
from skills_app.models.notifications import Delivery, Webhook


def subscribers(event: str) -> QuerySet[Webhook]:
    return Webhook.objects.filter(enabled=True, events__contains=[event])


def notify(
    event: str,
    data: Mapping[str, Any],
    message_id: uuid.UUID | None = None,
    team: str = "",
    happened_at: datetime | None = None,
) -> None:
    """Queue the event for each webhook of its team that wants it. A `message_id` is queued only once.

    `team` can be left out if the data names a `skill` or a `connection`. An event that is noticed later gives
    `happened_at`, so that a webhook that was not yet listening then does not get it.
    """
    hooks = subscribers(event).filter(team=team or _team_of(data))
    if happened_at:
        hooks = hooks.filter(listening_since__lt=happened_at)
    message_id = message_id or uuid.uuid4()
    deliveries = [Delivery(webhook=hook, event=event, data=data, message_id=message_id) for hook in hooks]
    Delivery.objects.bulk_create(deliveries, ignore_conflicts=True)


def _team_of(data: Mapping[str, Any]) -> str | None:
    rows = (
        Skill.objects.filter(name=data["skill"])
        if "skill" in data
        else Connection.objects.filter(name=data["connection"])
    )
    # A temporary skill has no row here, so its calls belong to its agent's team.
    return rows.values_list("team", flat=True).first() or team_of_agent(data.get("agent", ""))
