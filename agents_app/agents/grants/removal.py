"""Disconnecting a grant. Every call reads its grant anew, so the very next one is stopped, on every worker."""

import contextlib
from collections.abc import Iterable

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import QuerySet

from agents_app.agents.grants import tokens
from agents_app.agents.grants.holders import Holder
from agents_app.models import UserGrant
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.connections.selectors import get_connection
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.executors.base import Failure
from skills_app.models import AuditRecord


class NotConnected(NotFound):
    """The user has no grant to remove."""


def disconnect_own(actor: Actor, grant_id: int) -> None:
    _remove(actor.name, policy.visible_to(actor, UserGrant.objects.filter(id=grant_id)))


def disconnect_for_user(holder: Holder, connection: str) -> None:
    """Remove a grant because an agent's application says that its user asked for that."""
    _remove(holder.agent, UserGrant.objects.filter(key=holder.key(connection)))


def disconnect_as_owner(actor: Actor, name: str, user: str) -> None:
    """Remove every grant that this user id has given to the connection, under any agent, verified or claimed."""
    connection = get_connection(actor, name)
    policy.require(actor, Verb.CHANGE, connection)
    _remove(actor.name, UserGrant.objects.filter(connection=connection, end_user=user).exclude(agent=None))


def record(action: str, who: str, grant: UserGrant) -> None:
    """Write the audit record. The user's id goes under `users`, where an erasure finds it."""
    details = {"agent": grant.agent.name, "users": [grant.end_user]} if grant.agent else {"for": "listing tools"}
    where = grant.connection
    AuditRecord.objects.create(actor=who, action=action, team=where.team_id, target=where.name, after=details)


def revoke_at_providers(removed: Iterable[UserGrant]) -> None:
    """Call this outside a transaction. The tokens are gone from here whether or not a provider hears of it."""
    from skills_app.connections import user_oauth

    for grant in removed:
        with contextlib.suppress(Failure, encryption.WrongKey):
            async_to_sync(user_oauth.revoke)(grant.connection.unsealed(), tokens.unseal(grant.id, grant.sealed).tokens)


def _remove(who: str, grants: QuerySet[UserGrant]) -> None:
    with transaction.atomic():
        removed = list(grants.select_for_update(of=["self"]).select_related("connection", "agent"))
        if not removed:
            raise NotConnected(Text("No such account is connected."))
        for grant in removed:
            record("grant.disconnect", who, grant)
        grants.delete()
    revoke_at_providers(removed)
