"""Issuing and revoking tokens for the management API."""

from datetime import timedelta
from typing import Any, Literal

from django.utils import timezone
from pydantic import Field

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import list_tokens
from skills_app.changes.transaction import change
from skills_app.core.errors import Forbidden, NotFound
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Role, Token, User

DEFAULT_DAYS = 90
MAX_DAYS = 3650


class NewToken(Strict):
    name: str = Field("", max_length=100, description="What the token is for.")
    team: str | None = Field(None, description="It has rights in this team only.")
    role: Literal["", "viewer", "approver", "editor", "owner", "admin"] | None = Field(
        None, description="It has at most this role, and never more than its user has at the time."
    )
    expires_in_days: int | None = Field(DEFAULT_DAYS, ge=1, le=MAX_DAYS, description="With null, it never expires.")


def issue_token(actor: Actor, name: str, **limits: Any) -> tuple[Token, str]:
    """A new token of the actor's own, and its secret, which cannot be read again.

    `limits` has the other fields of `NewToken`.
    """
    policy.require(actor, Verb.CHANGE, Thing.TOKEN)
    asked = NewToken.parse({"name": storable(name), **limits})  # The length applies to the name as it is stored.
    key = encryption.new_key("mt")
    with change(actor) as edit:
        owner = User.objects.get(username=actor.name)
        token = Token(user=owner, name=asked.name, digest=key.digest, prefix=key.prefix, team_id=asked.team or None)
        token.role = "" if asked.role == Role.ADMIN.value else asked.role or ""
        token.expires_at = timezone.now() + timedelta(days=asked.expires_in_days) if asked.expires_in_days else None
        if actor.limited_by:
            _keep_within(actor.limited_by, token, asked)
        if token.team_id and token.team_id not in policy.teams_where(Actor.of(owner), Verb.READ, Thing.TEAM):
            message = Text("{user} is in no team called {name}.", user=owner.username, name=token.team_id)
            raise NotFound.about("team", message)
        token.save()
        expiry = token.expires_at and token.expires_at.isoformat(timespec="seconds")
        chosen = {"team": token.team_id, "role": token.role, "expires_at": expiry}
        after = {"token": key.prefix, "name": token.name} | {field: value for field, value in chosen.items() if value}
        edit.record("token.create", target=owner.username, after=after)
    return token, key.secret


def _keep_within(maker: Token, token: Token, asked: NewToken) -> None:
    """Keep a new token within the limits of `maker`, the token that the request was made with.

    It inherits each limit that was not stated. Asking for more rights or a later expiry is refused.
    """
    token.team_id = token.team_id or maker.team_id
    if not asked.role:
        token.role = maker.role
    if not maker.covers(token):
        raise Forbidden(Text("A limited token cannot make a token with more rights than its own."))
    if maker.expires_at and (token.expires_at is None or token.expires_at > maker.expires_at):
        if "expires_in_days" in asked.model_fields_set:
            raise Forbidden(Text("A limited token cannot make a token that outlives it."))
        token.expires_at = maker.expires_at


def revoke_token(actor: Actor, token_id: int) -> None:
    with change(actor) as edit:
        token = list_tokens(actor).filter(id=token_id).first()
        if token is None:
            raise NotFound(Text("There is no such token."))
        policy.require(actor, Verb.CHANGE, token)
        edit.record("token.revoke", target=token.user.username, before={"token": token.prefix, "name": token.name})
        token.delete()
