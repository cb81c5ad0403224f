"""Adding, changing and removing the people who may sign in."""

from collections.abc import Mapping
from typing import Any, Literal

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils import timezone
from pydantic import Field, field_validator

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.lookup import RESERVED_NAMES, fold, has_logged_calls, taken_names
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import get_user
from skills_app.changes.transaction import change
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.core.values.typed_input import Strict
from skills_app.models import Role, User


class UserSettings(Strict):
    role: Literal["", "viewer", "approver", "editor", "owner", "admin"] = Field(
        "viewer", description="An empty role opens nothing."
    )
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


def settings_of(user: User) -> dict[str, Any]:
    return {"role": user.role, "email": user.email, "active": user.is_active}


def create_user(actor: Actor, data: Mapping[str, Any]) -> User:
    """The new user has no password yet. `data` has the fields of `NewUser`."""
    policy.require(actor, Verb.CHANGE, Thing.PERSON)
    new = NewUser.parse(data)
    with change(actor) as edit:
        if fold(new.name) in taken_names():
            raise Conflict.about("name", Text("A user is already called {name}.", name=new.name))
        if has_logged_calls(new.name):
            message = Text(
                "The call log still has calls of a deleted user called {name}. Choose another name, or erase them.",
                name=new.name,
            )
            raise Conflict.about("name", message)
        user = User.objects.create_user(new.name, new.email, role=new.role, is_active=new.active)
        edit.record("user.create", target=new.name, after=settings_of(user))
    return user


def update_user(actor: Actor, name: str, changes: Mapping[str, Any]) -> User:
    """`changes` has fields of `UserSettings`; the others are unchanged."""
    with change(actor) as edit:
        user = _to_change(actor, name)
        before = settings_of(user)
        after = UserSettings.parse(before | dict(changes))
        if after.role != "admin" or not after.active:
            _refuse_if_last_admin(user)
        if user.is_active and not after.active:
            user.deactivated_at = timezone.now()
        if after.role != user.role:
            user.roles_from_groups.filter(team=DEFAULT_TEAM).delete()  # The role is now one that was given by hand.
        user.role, user.email, user.is_active = after.role, after.email, after.active
        user.save(update_fields=["role", "email", "is_active", "deactivated_at"])
        edit.record_difference("user.update", before, settings_of(user), target=user.username)
    return user


def delete_user(actor: Actor, name: str) -> None:
    """The user's tokens are deleted too. Versions and audit records keep the name."""
    with change(actor) as edit:
        user = _to_change(actor, name)
        _refuse_if_last_admin(user)
        edit.record("user.delete", target=user.username, before=settings_of(user))
        user.delete()


def allow_new_password(actor: Actor, name: str) -> User:
    """Call this before handing out a password link. It writes the audit record, and ends the user's older links."""
    with change(actor) as edit:
        user = _to_change(actor, name)
        if not user.is_active:
            raise Conflict(Text("{name} is not active.", name=name), Text("Activate them first."))
        user.link_made_at = timezone.now()
        user.save(update_fields=["link_made_at"])
        edit.record("user.password_link", target=user.username)
    return user


def _to_change(actor: Actor, name: str) -> User:
    user = get_user(actor, name)
    policy.require(actor, Verb.CHANGE, user)
    return user


def _refuse_if_last_admin(user: User) -> None:
    # Writers run one at a time, so two admins cannot each remove the other.
    admins = User.objects.filter(role=Role.ADMIN, is_active=True)
    if list(admins[:2]) == [user]:
        raise Conflict(
            Text("{name} is the last admin.", name=user.username),
            Text("Make someone else an admin first."),
            code="LAST_ADMIN",
        )
