"""Team roles that come from a person's groups at the identity provider.

In each team a person has the higher of two roles: the one given by hand, and the best that their groups give.
"""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from pydantic import Field

from skills_app.accounts import policy
from skills_app.accounts.actor import SINGLE_SIGN_ON, Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import list_sign_on_groups
from skills_app.accounts.teams import role_in, store_role
from skills_app.changes.transaction import Change, change
from skills_app.core.errors import Invalid, NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.core.values.typed_input import Strict
from skills_app.models import Role, RoleFromGroups, SignOnGroup, Team, User

_ROLES_BY_POWER = ("", *Role)


class GroupRole(Strict):
    group: str = Field(min_length=1, max_length=255, description="Exactly as the provider spells it.")
    team: str = DEFAULT_TEAM
    role: Literal["viewer", "approver", "editor", "owner"]


def set_group_role(actor: Actor, data: Mapping[str, Any]) -> SignOnGroup:
    """`data` has the fields of `GroupRole`. It replaces any role that the group has in that team."""
    policy.require(actor, Verb.CHANGE, Thing.PERSON)
    new = GroupRole.parse(data)
    with change(actor) as edit:
        if not Team.objects.filter(name=new.team).exists():
            raise Invalid.about("team", Text("No team is called {name}.", name=new.team))
        row, _ = SignOnGroup.objects.get_or_create(group=new.group, team_id=new.team)
        if row.role != new.role:
            before, after = {"role": row.role}, {"role": new.role}
            edit.record("sign_on_group.set", team=new.team, target=new.group, before=before, after=after)
            row.role = new.role
            row.save()
            _update_known_members(edit, row)
    return row


def remove_group_role(actor: Actor, row_id: int) -> None:
    policy.require(actor, Verb.CHANGE, Thing.PERSON)
    with change(actor) as edit:
        row = list_sign_on_groups(actor).filter(id=row_id).first()
        if row is None:
            raise NotFound(Text("No such group has a role."))
        edit.record("sign_on_group.remove", team=row.team_id, target=row.group, before={"role": row.role})
        row.delete()
        _update_known_members(edit, row)


def apply_groups(user: User, groups: Collection[str]) -> None:
    """Give a person who has just signed on the roles of these groups, and take away those of groups they have left."""
    if _is_up_to_date(user, groups):  # Most sign-ons change nothing, and need not make workers reload.
        return
    with change(SINGLE_SIGN_ON) as edit:
        user.refresh_from_db()
        teams = {*_roles_by_team(groups), *user.roles_from_groups.values_list("team", flat=True)}
        for team in sorted(teams):
            _apply_in(edit, user, team, groups)


def _roles_by_team(groups: Collection[str]) -> dict[str, dict[str, str]]:
    """For each team, the role that each of these groups has there."""
    found: dict[str, dict[str, str]] = {}
    for team, group, role in SignOnGroup.objects.filter(group__in=groups).values_list("team", "group", "role"):
        found.setdefault(team, {})[group] = role
    return found


def _is_up_to_date(user: User, groups: Collection[str]) -> bool:
    mapped = _roles_by_team(groups)
    noted = dict(user.roles_from_groups.values_list("team", "groups"))
    if noted != {team: sorted(roles) for team, roles in mapped.items()}:
        return False
    held = {team: role_in(team, user) for team in mapped}
    return all(_highest(held[team], *roles.values()) == held[team] for team, roles in mapped.items())


def _update_known_members(edit: Change, row: SignOnGroup) -> None:
    """Apply a group's new role to its known members at once, since they may not sign on again for a long time."""
    for noted in RoleFromGroups.objects.filter(team=row.team_id, groups__contains=[row.group]).select_related("user"):
        _apply_in(edit, noted.user, row.team_id, noted.groups)


def _apply_in(edit: Change, user: User, team: str, groups: Collection[str]) -> None:
    roles, held = _roles_by_team(groups).get(team, {}), role_in(team, user)
    noted, _ = RoleFromGroups.objects.get_or_create({"role_by_hand": held, "groups": []}, user=user, team_id=team)
    # After a restore, the role that is held can be lower than the one that was noted.
    noted.role_by_hand = min(noted.role_by_hand, held, key=_ROLES_BY_POWER.index)
    noted.groups = sorted(roles)
    store_role(edit, team, user, _highest(noted.role_by_hand, *roles.values()))
    if roles:
        noted.save()
    else:
        noted.delete()


def _highest(*roles: str) -> str:
    return max(roles, key=_ROLES_BY_POWER.index)
