"""Issuing and revoking tokens for the management API."""

from pydantic import Field

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import list_tokens
from skills_app.changes.transaction import change
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Token, User


class NewToken(Strict):
    name: str = Field("", max_length=100, description="What the token is for.")


def issue_token(actor: Actor, name: str) -> tuple[Token, str]:
    """A new token of the actor's own, and its secret, which cannot be read again."""
    policy.require(actor, Verb.CHANGE, Thing.TOKEN)
    name = NewToken.parse({"name": storable(name)}).name  # The limit applies to the name as it is stored.
    key = encryption.new_key("mt")
    with change(actor) as edit:
        owner = User.objects.get(username=actor.name)
        token = Token.objects.create(user=owner, name=name, digest=key.digest, prefix=key.prefix)
        edit.record("token.create", target=owner.username, after={"token": key.prefix, "name": name})
    return token, key.secret


def revoke_token(actor: Actor, token_id: int) -> None:
    with change(actor) as edit:
        token = list_tokens(actor).filter(id=token_id).first()
        if token is None:
            raise NotFound(Text("There is no such token."))
        policy.require(actor, Verb.CHANGE, token)
        edit.record("token.revoke", target=token.user.username, before={"token": token.prefix, "name": token.name})
        token.delete()
