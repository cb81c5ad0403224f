"""Saving and deleting groups."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

from django.apps import apps

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.group_access import mark_members
from skills_app.changes.transaction import Change
from skills_app.changes.writes import Batch, NamedWrite
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models.groups import Group
from skills_app.skills.group_settings import GroupSettings, GroupSummary
from skills_app.skills.selectors import find_group, get_group


class GroupWrite(NamedWrite):
    team: str = DEFAULT_TEAM

    thing = Thing.GROUP
    model = Group

    creates = True  # A group has no row until its settings are first saved.

    @property
    def subject(self) -> str:
        return _subject(self.team, self.name)

    @classmethod
    def fetch(cls, actor: Actor, names: Collection[str]) -> Mapping[str, Group]:
        groups = {_subject(row.team_id, row.name): row for row in policy.visible_to(actor, Group.objects.all())}
        return {name: groups[name] for name in names if name in groups}

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        for write in writes:
            policy.team_for_new(batch.edit.actor, Thing.GROUP, write.team)
            write.apply(batch.edit, batch.stored.get(write.subject))


class SaveGroup(GroupWrite):
    """Create or change a group."""

    kind: Literal["save_group"] = "save_group"
    changes: dict[str, Any]
    """Fields of `GroupSettings`. The others are unchanged."""

    def diff(self, groups: Mapping[str, Group]) -> list[FieldChange]:
        before = _settings_of(groups.get(self.subject))
        return changed_fields(before, self._after(before))

    def apply(self, edit: Change, row: Group | None) -> None:
        GroupSummary.parse({"name": self.name})
        before = _settings_of(row)
        after = self._after(before)
        if after["agents"] != before.get("agents", []):
            _check_agents(after["agents"])
            mark_members(self.team, self.name, edit.revision)
        Group.objects.update_or_create(team_id=self.team, name=self.name, defaults=after)
        edit.record_difference(
            "group.update" if row else "group.create", before, after, target=self.name, team=self.team
        )

    def _after(self, before: dict[str, Any]) -> dict[str, Any]:
        """The settings after this write.

        Text is spelled as Postgres stores it, so that it compares equal to the row's.
        """
        settings = GroupSettings.parse(before | self.changes)
        return settings.model_dump() | {"description": storable(settings.description)}


class DeleteGroup(GroupWrite):
    """Removes the keywords, description and agents. Its skills stay in the group, since their definitions name it."""

    kind: Literal["delete_group"] = "delete_group"

    def diff(self, groups: Mapping[str, Group]) -> list[FieldChange]:
        return changed_fields(_settings_of(groups.get(self.subject)), {})

    def apply(self, edit: Change, row: Group | None) -> None:
        before = get_group(edit.actor, self.name, self.team).model_dump(include=set(GroupSettings.model_fields))
        Group.objects.filter(team=self.team, name=self.name).delete()
        if before["agents"]:
            mark_members(self.team, self.name, edit.revision)
        edit.record("group.delete", target=self.name, team=self.team, before=before)


def save_group(actor: Actor, name: str, changes: Mapping[str, Any], team: str = "") -> GroupSummary:
    name = storable(name.strip())
    policy.require(actor, Verb.CHANGE, Thing.GROUP)
    stored = find_group(actor, name, team)
    team = stored.team if stored else policy.team_for_new(actor, Thing.GROUP, team)
    ChangeSet.of(SaveGroup(name=name, team=team, changes=dict(changes))).apply(actor)
    return get_group(actor, name, team)


def delete_group(actor: Actor, name: str, team: str = "") -> None:
    policy.require(actor, Verb.CHANGE, Thing.GROUP)
    ChangeSet.of(DeleteGroup(name=name, team=get_group(actor, name, team).team)).apply(actor)


def _check_agents(names: Sequence[str]) -> None:
    agents = apps.get_model("agents_app", "Agent").objects  # This app cannot import that one.
    known = set(agents.filter(name__in=names).values_list("name", flat=True))
    if unknown := [name for name in names if name not in known]:
        raise Invalid.by_field({"agents": [Text("No agent is called {name}.", name=name) for name in unknown]})


def _subject(team: str, name: str) -> str:
    """Two teams may have groups of one name. No team's name has a slash, so no two groups get the same subject."""
    return name if team == DEFAULT_TEAM and "/" not in name else f"{team}/{name}"


def _settings_of(group: Group | None) -> dict[str, Any]:
    return {field: getattr(group, field) for field in GroupSettings.model_fields} if group else {}
