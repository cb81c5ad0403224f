"""Making, changing and deleting teams, and giving people roles in them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.lookup import find_user
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import get_team
from skills_app.changes.transaction import Change, change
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
        if team == DEFAULT_TEAM and user.role == Role.ADMIN:
            message = Text("{name} is an admin, and has every right already.", name=user.username)
            raise Conflict.about("user", message)
        user.roles_from_groups.filter(team=team).delete()  # The role is now one that was given by hand.
        store_role(edit, team, user, role)
    return user


def role_in(team: str, user: User) -> str:
    if team == DEFAULT_TEAM:
        return user.role
    return user.memberships.filter(team=team).values_list("role", flat=True).first() or ""


def store_role(edit: Change, team: str, user: User, role: str) -> None:
    """The caller has checked the actor's rights. An empty role takes the person out of the team."""
    before = role_in(team, user)
    if role == before:
        return
    if team == DEFAULT_TEAM:
        user.role = role
        user.save(update_fields=["role"])
    elif role:
        Membership.objects.update_or_create({"role": role}, team_id=team, user=user)
    else:
        user.memberships.filter(team=team).delete()
    action = "member.set" if role else "member.remove"
    edit.record(action, team=team, target=user.username, before={"role": before}, after={"role": role})


def several_teams() -> bool:
    """Whether there is more than one team. Until there is, no page mentions teams."""
    return Team.objects.all()[1:].exists()
