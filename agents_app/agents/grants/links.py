"""Giving a grant: a link is issued, one browser uses it, and that browser comes back from the provider.

Holding the link is the only right that a claimed user has, so these functions ask the policy nothing. A verified
user's link also needs that person's session.
"""

import hmac
from datetime import timedelta
from urllib.parse import quote

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agents_app import database
from agents_app.agents.grants import registrations, removal, tokens
from agents_app.agents.grants.holders import LISTER, Holder
from agents_app.models import Agent, GrantLink, UserGrant
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor, Kind
from skills_app.accounts.policy import Verb
from skills_app.connections.selectors import get_connection
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from skills_app.core.text import Text
from skills_app.executors.base import Failure
from skills_app.models import Connection, User

LIFETIME = timedelta(minutes=10)
_PREFIX = "/connect?link="
_ASK_AGAIN = Text("Ask the agent again, and it will give you a new link.")


def redirect_uri(connection: str) -> str:
    return f"{settings.PUBLIC_URL}/connect/return/{quote(connection)}"


def issue(connection: UnsealedConnection, holder: Holder, person: str = "") -> str:
    """Calls that come close together get the same link, so that the user has only one to open."""
    row, agent = (
        Connection.objects.filter(name=connection.name).first(),
        Agent.objects.filter(name=holder.agent).first(),
    )
    user = User.objects.filter(username=person or holder.user).first() if holder.verified else None
    if row is None or (holder.agent and agent is None) or (holder.verified and user is None):
        raise Conflict(Text("The connection, the agent or the person has just been deleted."))
    new, now = encryption.new_key("link"), timezone.now()
    same = {"key": holder.key(connection.name), "state": ""}
    alike = {"terms": tokens.terms_of(connection), "user": user}
    GrantLink.objects.filter(**same).exclude(expires_at__gt=now + LIFETIME / 2, **alike).delete()
    fields = {"connection": row, "agent": agent, "end_user": holder.user, "expires_at": now + LIFETIME}
    secret = {"digest": new.digest, "sealed": encryption.seal(new.secret)}
    link, _ = GrantLink.objects.get_or_create(fields | alike | secret, **same)
    return f"{settings.PUBLIC_URL}{_PREFIX}{encryption.unseal(link.sealed)}"


def issue_for_listing(actor: Actor, name: str) -> str:
    connection = get_connection(actor, name)
    policy.require(actor, Verb.CHANGE, connection)
    if (connection.kind, connection.auth) != ("mcp", "per_user"):
        raise Invalid(Text("Only an MCP server where each user signs in needs this."))
    return issue(connection.unsealed(), LISTER, actor.name)


def digest_in(url: str) -> str:
    return encryption.key_digest(url.partition(_PREFIX)[2])


async def is_open(digest: str) -> bool:
    """Whether the user may yet finish with this link."""
    found = f"SELECT id FROM {GrantLink._meta.db_table} WHERE digest = %s AND expires_at > now()"
    return bool(await database.pool.query(found, [digest]))


def unused(actor: Actor, secret: str) -> GrantLink:
    """Looking at a link does not use it up, since chat applications fetch links for their previews."""
    return _find(actor, digest=encryption.key_digest(secret), state="")


def use(actor: Actor, secret: str, browser: str) -> str:
    """Returns the provider's address. `browser` is a secret that only this browser has."""
    from skills_app.connections import user_oauth

    link = unused(actor, secret)
    connection, known = link.connection.unsealed(), registrations.for_link(link)
    try:
        begun = async_to_sync(user_oauth.begin)(connection, redirect_uri(connection.name), known)
    except Failure as failure:
        raise Conflict(failure.error.message, Text("Try again later, or tell whoever runs the agent.")) from None
    if begun.registration:
        registrations.keep(link, begun.registration)
    used = {"state": encryption.key_digest(begun.state), "browser": encryption.key_digest(browser)}
    used |= {"sealed": encryption.seal(begun.pending)}
    if not GrantLink.objects.filter(id=link.id, state="").update(expires_at=timezone.now() + LIFETIME, **used):
        raise _link_is_gone()
    return begun.url


def finish(actor: Actor, state: str, browser: str, callback: str) -> UserGrant:
    """`callback` is the address at which the browser came back from the provider."""
    from skills_app.connections import user_oauth

    link = _find(actor, state=encryption.key_digest(state))
    if not hmac.compare_digest(link.browser, encryption.key_digest(browser)):
        raise Forbidden(Text("This sign-in was started in another browser."), _ASK_AGAIN)
    this = GrantLink.objects.filter(id=link.id)
    # Only one request may go on. A provider that gets a code twice ends the grant.
    if not this.filter(state=link.state).update(state="returned"):
        raise _link_is_gone()
    try:
        issued = async_to_sync(user_oauth.finish)(link.connection.unsealed(), encryption.unseal(link.sealed), callback)
    except Failure as failure:
        this.delete()
        registrations.forget(link)  # The provider may have refused our registered client, so register anew.
        raise Invalid(failure.error.message, _ASK_AGAIN) from None
    with transaction.atomic():
        if not this.delete()[0]:  # The user was erased, or the connection changed, while the provider answered.
            raise _link_is_gone()
        # Make a new row, so that the grant gets a new id. It may be for another account, which must not inherit the old
        # one's session with an MCP server.
        UserGrant.objects.filter(key=link.key).delete()
        same = {name: getattr(link, name) for name in ("key", "connection", "agent", "end_user", "user", "terms")}
        grant = UserGrant.objects.create(sealed=tokens.seal(issued), **same)
        removal.record("grant.connect", actor.name if link.user else "user", grant)
    return grant


def forget_expired() -> None:
    GrantLink.objects.filter(expires_at__lt=timezone.now()).delete()


def _find(actor: Actor, **which: str) -> GrantLink:
    links = GrantLink.objects.select_related("connection", "agent", "user")
    link = links.filter(expires_at__gt=timezone.now(), **which).first()
    if link is None or link.terms != tokens.terms_of(link.connection.unsealed()):
        raise _link_is_gone()
    if link.user and actor.kind is not Kind.PERSON:
        raise Unauthorized(Text("You are not signed in."))
    if link.user and link.user.username != actor.name:
        message = Text("This link was made for someone else, and you are signed in as {name}.", name=actor.name)
        raise Forbidden(message, Text("Ask the agent yourself, and it will give you a link of your own."))
    return link


def _link_is_gone() -> NotFound:
    return NotFound(Text("This link has expired, or was already used."), _ASK_AGAIN)
