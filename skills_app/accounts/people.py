"""Users, their roles, and their tokens for the management API."""

import re
from collections.abc import Mapping
from datetime import timedelta
from itertools import chain, count
from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, field_validator

from skills_app import encryption
from skills_app.accounts.actor import SINGLE_SIGN_ON, Actor
from skills_app.changes.transaction import change
from skills_app.core.errors import Conflict, NotFound
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Role, Token, User

# Recording every use would make each read a write.
_USE_PRECISION = timedelta(minutes=1)
# The server's own names in the audit log. Its others, such as "command line", have a space, which no person's can.
RESERVED_NAMES = frozenset({"system", "guard", "ramp"})


class UserSettings(Strict):
    role: Literal["", "viewer", "editor", "admin"] = Field("viewer", description="An empty role opens nothing.")
    email: str = Field("", max_length=254)
    active: bool = Field(True, description="A user who is not active can neither sign in nor use a token.")

    @field_validator("email")
    @classmethod
    def _check_email(cls, email: str) -> str:
        try:
            if email:
                validate_email(email)
        except ValidationError:
            raise ValueError(Text("Give an address such as name@example.com.")) from None
        return email


class NewUser(UserSettings):
    name: str = Field(min_length=1, max_length=150)

    @field_validator("name")
    @classmethod
    def _check_name(cls, written: str) -> str:
        name = User.normalize_username(written.strip())
        try:
            User.username_validator(name)
        except ValidationError:
            name = ""
        if not name.strip(".-"):
            raise ValueError(Text("Use letters of any language, digits and @ . + - _, with no spaces."))
        if fold(name) in RESERVED_NAMES:
            raise ValueError(Text("The audit log uses the name {name} for the server itself.", name=name))
        return name


class NewToken(Strict):
    name: str = Field("", max_length=100, description="What the token is for.")


def fold(name: str) -> str:
    """Equal for names that differ only in case. Postgres would answer according to the database's locale."""
    return User.normalize_username(name).casefold()


def find_user(name: str) -> User | None:
    """In any case. Where two stored names differ only in case, each answers to its exact spelling."""
    if user := User.objects.filter(username=storable(name)).first():
        return user
    alike = [stored for stored in User.objects.values_list("username", flat=True) if fold(stored) == fold(name)]
    return User.objects.filter(username=alike[0]).first() if len(alike) == 1 else None


def _taken_names() -> set[str]:
    return {*RESERVED_NAMES, *map(fold, User.objects.values_list("username", flat=True))}


def get_user(name: str) -> User:
    user = find_user(name)
    if user is None:
        raise NotFound(Text("No user is called {name}.", name=name))
    return user


def settings_of(user: User) -> dict[str, Any]:
    return {"role": user.role, "email": user.email, "active": user.is_active}


def create_user(actor: Actor, data: Mapping[str, Any]) -> User:
    """A user without a password. `data` has the fields of `NewUser`."""
    new = NewUser.parse(data)
    with change(actor) as edit:
        if fold(new.name) in _taken_names():
            raise Conflict.about("name", Text("A user is already called {name}.", name=new.name))
        user = User.objects.create_user(new.name, new.email, role=new.role, is_active=new.active)
        edit.record("user.create", target=new.name, after=settings_of(user))
    return user


def admit_newcomer(preferred_name: str, email: str) -> User:
    """A user with no role, for someone whom the identity provider vouches for. A taken name gets a number."""
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(preferred_name or email)).strip(".-")[:140] or "user"
    with change(SINGLE_SIGN_ON) as edit:
        taken = _taken_names()
        name = next(name for name in chain([stem], (f"{stem}-{n}" for n in count(2))) if fold(name) not in taken)
        user = User.objects.create_user(name, email)
        edit.record("user.create", target=name, after=settings_of(user))
    return user


def update_user(actor: Actor, name: str, changes: Mapping[str, Any]) -> User:
    """`changes` has fields of `UserSettings`; the others are unchanged."""
    with change(actor) as edit:
        user = get_user(name)
        before = settings_of(user)
        after = UserSettings.parse(before | dict(changes))
        if after.role != "admin" or not after.active:
            _keep_an_admin(user)
        if user.is_active and not after.active:
            user.deactivated_at = timezone.now()
        user.role, user.email, user.is_active = after.role, after.email, after.active
        user.save(update_fields=["role", "email", "is_active", "deactivated_at"])
        edit.record_difference("user.update", before, settings_of(user), target=user.username)
    return user


def delete_user(actor: Actor, name: str) -> None:
    """Their tokens go too. Versions and audit records keep the name."""
    with change(actor) as edit:
        user = get_user(name)
        _keep_an_admin(user)
        edit.record("user.delete", target=user.username, before=settings_of(user))
        user.delete()


def allow_new_password(actor: Actor, name: str) -> User:
    """Record that someone is about to be given a link with which to become this user. Older links die."""
    with change(actor) as edit:
        user = get_user(name)
        if not user.is_active:
            raise Conflict(Text("{name} is not active.", name=name), Text("Activate them first."))
        user.link_made_at = timezone.now()
        user.save(update_fields=["link_made_at"])
        edit.record("user.password_link", target=user.username)
    return user


def _keep_an_admin(leaving: User) -> None:
    # Writers run one at a time, so two admins cannot each remove the other.
    admins = User.objects.filter(role=Role.ADMIN, is_active=True)
    if list(admins[:2]) == [leaving]:
        raise Conflict(
            Text("{name} is the last admin.", name=leaving.username),
            Text("Make someone else an admin first."),
            code="LAST_ADMIN",
        )


def issue_token(user: User, name: str) -> str:
    """A new token, which cannot be read again."""
    name = NewToken.parse({"name": storable(name)}).name
    key = encryption.new_key("mt")
    with change(Actor.of(user)) as edit:
        Token.objects.create(user=user, name=name, digest=key.digest, prefix=key.prefix)
        edit.record("token.create", target=user.username, after={"token": key.prefix, "name": name})
    return key.secret


def find_token(secret: str) -> Token | None:
    tokens = Token.objects.select_related("user").filter(user__is_active=True)
    return tokens.filter(digest=encryption.key_digest(secret)).first()


def recognise_token(secret: str) -> Token | None:
    """The token that a request presented, noting that it was used."""
    token, now = find_token(secret), timezone.now()
    if token and (token.used_at is None or now - token.used_at > _USE_PRECISION):
        Token.objects.filter(id=token.id).update(used_at=now)
    return token


def tokens_managed_by(user: User) -> QuerySet[Token]:
    """An admin manages every token, and everyone else their own."""
    tokens = Token.objects.select_related("user")
    return tokens if user.role == Role.ADMIN else tokens.filter(user=user)


def revoke_token(user: User, token_id: int) -> None:
    with change(Actor.of(user)) as edit:
        token = tokens_managed_by(user).filter(id=token_id).first()
        if token is None:
            raise NotFound(Text("There is no such token."))
        edit.record("token.revoke", target=token.user.username, before={"token": token.prefix, "name": token.name})
        token.delete()
