"""Which grants exist. Nothing here reads a token."""

from datetime import datetime
from typing import NamedTuple

from agents_app.models import UserGrant
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor, Kind
from skills_app.accounts.policy import Verb
from skills_app.models import Connection


class Connected(NamedTuple):
    accounts: int
    lister: str | None
    """The operator whose account lists the tools."""


def own_grants(actor: Actor) -> list[UserGrant]:
    grants = UserGrant.objects.select_related("connection", "agent").defer("sealed").order_by("-id")
    return list(policy.visible_to(actor, grants))


def of_claimed_user(actor: Actor, user: str) -> list[tuple[str, datetime]]:
    """The connections to which one of the agent's users has given a grant, each with the time. Only agents get any."""
    if actor.kind is not Kind.AGENT:
        return []
    grants = UserGrant.objects.filter(agent__name=actor.name, end_user=user, user=None)
    return list(grants.order_by("connection__name").values_list("connection__name", "created_at"))


def connected_to(actor: Actor, connection: Connection) -> Connected:
    policy.require(actor, Verb.READ, connection)
    grants = UserGrant.objects.filter(connection=connection)
    lister = grants.filter(agent=None).values_list("user__username", flat=True).first()
    return Connected(grants.exclude(agent=None).count(), lister)
