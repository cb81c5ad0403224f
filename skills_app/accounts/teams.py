"""Making, changing and deleting teams, and giving people roles in them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.lookup import find_user
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import get_team
from skills_app.changes.transaction import change
from skills_app.core.errors import Conflict, NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM, check_name
from skills_app.core.values.typed_input import Strict
from skills_app.models import Membership, Role, Team, User


class TeamSettings(Strict):
    require_review: bool = Field(False, description="A second editor must approve what changes what callers get.")


class NewTeam(TeamSettings):
    name: Annotated[str, AfterValidator(check_name)]


class MemberSettings(Strict):
    role: Literal["viewer", "approver", "editor", "owner"]


def create_team(actor: Actor, data: Mapping[str, Any]) -> Team:
    """`data` has the fields of `NewTeam`."""
    policy.require(actor, Verb.ESTABLISH, Thing.TEAM)
    new = NewTeam.parse(data)
    with change(actor) as edit:
        if Team.objects.filter(name=new.name).exists():
            raise Conflict.about("name", Text("A team is already called {name}.", name=new.name))
        team = Team.objects.create(**new.model_dump())
        edit.record("team.create", target=team.name, after={"require_review": team.require_review})
    return team


def set_member(actor: Actor, team: str, user: str, role: str) -> User:
    """Give a person a role in the team, in place of any that they have there."""
    return _set_role(actor, team, user, MemberSettings.parse({"role": role}).role)


def remove_member(actor: Actor, team: str, user: str) -> None:
    _set_role(actor, team, user, "")


def _set_role(actor: Actor, team: str, name: str, role: str) -> User:
    with change(actor) as edit:
        policy.require(actor, Verb.CHANGE, get_team(actor, team))
        user = find_user(name)
        if user is None:
            raise NotFound.about("user", Text("No user is called {name}.", name=name))
        if team == DEFAULT_TEAM:
            if user.role == Role.ADMIN:
                message = Text("{name} is an admin, and has every right already.", name=user.username)
                raise Conflict.about("user", message)
            before, user.role = user.role, role
            user.save(update_fields=["role"])
        else:
            membership = Membership.objects.filter(team=team, user=user)
            before = membership.values_list("role", flat=True).first() or ""
            membership.delete()
            if role:
                Membership.objects.create(team_id=team, user=user, role=role)
        if role != before:
            action = "member.set" if role else "member.remove"
            edit.record(action, team=team, target=user.username, before={"role": before}, after={"role": role})
    return user
