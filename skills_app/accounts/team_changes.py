"""Creating a team and changing its settings, as writes of a change set, since switching review off needs review."""

from collections.abc import Mapping
from typing import Any, Literal

from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing
from skills_app.accounts.selectors import get_team
from skills_app.accounts.teams import TeamSettings, create_team
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Change
from skills_app.changes.writes import NamedWrite
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.text import Text
from skills_app.models import Team


class CreateTeam(NamedWrite):
    kind: Literal["create_team"] = "create_team"
    settings: dict[str, Any] = {}

    thing = Thing.TEAM
    model = Team
    creates = True

    def diff(self, teams: Mapping[str, Team]) -> list[FieldChange]:
        return changed_fields({}, {"name": self.name} | self.settings)

    def apply(self, edit: Change, row: Team | None) -> None:
        create_team(edit.actor, self.settings | {"name": self.name})


class ChangeTeam(NamedWrite):
    kind: Literal["change_team"] = "change_team"
    changes: dict[str, Any]
    """Fields of `TeamSettings`. The others are unchanged."""

    thing = Thing.TEAM
    model = Team
    missing = Text("No team is called {name}.")

    def diff(self, teams: Mapping[str, Team]) -> list[FieldChange]:
        before = {field: getattr(teams[self.name], field) for field in TeamSettings.model_fields}
        return changed_fields(before, TeamSettings.parse(before | self.changes).model_dump())

    def apply(self, edit: Change, row: Team) -> None:
        if fields := self.diff({self.name: row}):
            before, after = {each.field: each.before for each in fields}, {each.field: each.after for each in fields}
            Team.objects.filter(name=self.name).update(**after)
            edit.record("team.update", target=self.name, before=before, after=after)


def update_team(actor: Actor, name: str, changes: Mapping[str, Any]) -> Team:
    ChangeSet.of(ChangeTeam(name=name, changes=dict(changes))).apply(actor)
    return get_team(actor, name)
