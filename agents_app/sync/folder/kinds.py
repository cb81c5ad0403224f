"""The kinds of thing that config.yaml states: for each, how an entry is checked, read from the store and written."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, get_origin

from django.db.models import QuerySet

from agents_app.agents.registry import ChangeAgent, CreateAgent
from agents_app.agents.settings import AgentSettings
from agents_app.models import Agent
from agents_app.releases.skill_settings import SkillSettings
from agents_app.sync.folder import entries
from agents_app.sync.folder.entries import defaults_of
from agents_app.sync.folder.secrets import Vault
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.team_changes import ChangeTeam, CreateTeam
from skills_app.accounts.teams import TeamSettings
from skills_app.changes.writes import Write
from skills_app.connections.editing import ChangeConnection, CreateConnection, readable_settings
from skills_app.core.connections.unsealed import FIXED_FIELDS, UnsealedConnection
from skills_app.core.values.jsontext import storable
from skills_app.core.values.three_way import Fields
from skills_app.core.values.typed_input import Strict
from skills_app.models import Connection, Group, Skill, Team
from skills_app.skills.group_settings import GroupSettings
from skills_app.skills.groups import SaveGroup

Values = dict[str, Any]


class Kind(ABC):
    name: str
    entry: type[Strict]
    fields: Fields
    fixed: tuple[str, ...] = ()
    """Fields that cannot change once the thing exists."""

    @property
    def section(self) -> str:
        return f"{self.name}s"

    @abstractmethod
    def rows(self) -> QuerySet[Any]: ...

    @abstractmethod
    def values_of(self, row: Any) -> Values:
        """Every field, with `team` if the thing can move to another."""

    @abstractmethod
    def checked(self, name: str, settings: Values) -> Values:
        """Every field as it would be stored. `settings` are those of an entry, without its team."""

    @abstractmethod
    def create(self, name: str, team: str, settings: Values) -> Write: ...

    @abstractmethod
    def change(self, name: str, changes: Values) -> Write: ...

    def name_of(self, row: Any) -> str:
        return row.name

    def team_of(self, name: str, values: Values) -> str:
        """Empty for a new thing whose entry names none."""
        return values.get("team", "")

    def hidden(self, values: Mapping[str, Any], vault: Vault) -> Values:
        return dict(values)

    def stored(self, actor: Actor) -> dict[str, Values]:
        return {self.name_of(row): self.values_of(row) for row in policy.visible_to(actor, self.rows())}


def _fields(model: type[Strict], always: tuple[str, ...] = ()) -> Fields:
    """Each list in these models is one of names or keywords, in no order that matters."""
    lists = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is list}
    # If the folder and an operator each took one team off this list, it could end up empty, which means everyone.
    return Fields(defaults_of(model), always, lists - {"sign_in_teams"})


class _Teams(Kind):
    name, entry, fields = "team", entries.TeamEntry, _fields(TeamSettings)

    def rows(self) -> QuerySet[Team]:
        return Team.objects.order_by("name")

    def team_of(self, name: str, values: Values) -> str:
        return name

    def values_of(self, row: Team) -> Values:
        return {field: getattr(row, field) for field in TeamSettings.model_fields}

    def checked(self, name: str, settings: Values) -> Values:
        return TeamSettings.parse(settings).model_dump()

    def create(self, name: str, team: str, settings: Values) -> Write:
        return CreateTeam(name=name, settings=settings)

    def change(self, name: str, changes: Values) -> Write:
        return ChangeTeam(name=name, changes=changes)


class _Connections(Kind):
    name, entry, fields = "connection", entries.ConnectionEntry, Fields(defaults_of(UnsealedConnection))
    fixed = FIXED_FIELDS

    def rows(self) -> QuerySet[Connection]:
        return Connection.objects.order_by("name")

    def values_of(self, row: Connection) -> Values:
        return {field: value for field, value in readable_settings(row).items() if field != "name"} | _team(row)

    def checked(self, name: str, settings: Values) -> Values:
        return UnsealedConnection.parse(settings | {"name": name}).model_dump(exclude={"name"})

    def hidden(self, values: Mapping[str, Any], vault: Vault) -> Values:
        return vault.hide_secrets(values)

    def create(self, name: str, team: str, settings: Values) -> Write:
        return CreateConnection(name=name, team=team, settings=settings)

    def change(self, name: str, changes: Values) -> Write:
        return ChangeConnection(name=name, changes=changes)


class _Groups(Kind):
    """Two teams may have groups of one name, so here a group is called `TEAM/NAME`."""

    name, entry, fields = "group", entries.GroupEntry, _fields(GroupSettings)

    def rows(self) -> QuerySet[Group]:
        return Group.objects.order_by("name", "team")

    def name_of(self, row: Group) -> str:
        return f"{row.team_id}/{row.name}"

    def team_of(self, name: str, values: Values) -> str:
        return name.partition("/")[0]

    def values_of(self, row: Group) -> Values:
        return {field: getattr(row, field) for field in GroupSettings.model_fields}

    def checked(self, name: str, settings: Values) -> Values:
        values = GroupSettings.parse(settings).model_dump()
        return values | {"description": storable(values["description"])}

    def create(self, name: str, team: str, settings: Values) -> Write:
        return self.change(name, settings)

    def change(self, name: str, changes: Values) -> Write:
        team, _, group = name.partition("/")
        return SaveGroup(name=group, team=team, changes=changes)


class _Agents(Kind):
    name, entry, fields = "agent", entries.AgentEntry, _fields(AgentSettings, always=("enabled",))

    def rows(self) -> QuerySet[Agent]:
        return Agent.objects.order_by("id")  # A test case that names no agent goes to the oldest.

    def values_of(self, row: Agent) -> Values:
        return row.settings.model_dump() | _team(row)

    def checked(self, name: str, settings: Values) -> Values:
        return AgentSettings.parse(settings).model_dump()

    def create(self, name: str, team: str, settings: Values) -> Write:
        return CreateAgent(name=name, team=team, settings=settings)

    def change(self, name: str, changes: Values) -> Write:
        return ChangeAgent(name=name, changes=changes)


TEAMS, CONNECTIONS, AGENTS, GROUPS = KINDS = (_Teams(), _Connections(), _Agents(), _Groups())
"""In the order in which they can be created. Skills and test cases come after these, and have modules of their own."""

SKILL, CASE = "skill", "test case"
SKILL_FIELDS = _fields(SkillSettings, always=("enabled", "allowlist"))
ROLLOUT_FIELDS = _fields(entries.RolloutEntry)


def settings_of(skill: Skill) -> Values:
    return {field: getattr(skill, field) for field in SkillSettings.model_fields} | _team(skill)


def _team(row: Any) -> Values:
    return {"team": row.team_id}
