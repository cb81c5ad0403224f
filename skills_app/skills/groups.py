"""Saving and deleting groups."""

from collections.abc import Mapping
from typing import Any, Literal

from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Change
from skills_app.changes.writes import NamedWrite
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.values.jsontext import storable
from skills_app.models.groups import Group
from skills_app.skills.group_settings import GroupSettings, GroupSummary
from skills_app.skills.selectors import get_group


class GroupWrite(NamedWrite):
    thing = Thing.GROUP
    model = Group

    creates = True  # A group that only its skills name has no row.


class SaveGroup(GroupWrite):
    """Create or change a group."""

    kind: Literal["save_group"] = "save_group"
    changes: dict[str, Any]
    """Fields of `GroupSettings`. The others are unchanged."""

    def diff(self, groups: Mapping[str, Group]) -> list[FieldChange]:
        before = _settings_of(groups.get(self.name))
        return changed_fields(before, self._after(before))

    def apply(self, edit: Change, row: Group | None) -> None:
        GroupSummary.parse({"name": self.name})
        before = _settings_of(row)
        after = self._after(before)
        Group.objects.update_or_create(name=self.name, defaults=after)
        edit.record_difference("group.update" if row else "group.create", before, after, target=self.name)

    def _after(self, before: dict[str, Any]) -> dict[str, Any]:
        """It is compared with what is stored, so it is spelled as Postgres stores it."""
        settings = GroupSettings.parse(before | self.changes)
        return {"description": storable(settings.description), "keywords": settings.keywords}


class DeleteGroup(GroupWrite):
    """Removes the keywords and description. Its skills stay in the group, since each names it in its definition."""

    kind: Literal["delete_group"] = "delete_group"

    def diff(self, groups: Mapping[str, Group]) -> list[FieldChange]:
        return changed_fields(_settings_of(groups.get(self.name)), {})

    def apply(self, edit: Change, row: Group | None) -> None:
        before = get_group(edit.actor, self.name).model_dump(include=set(GroupSettings.model_fields))
        Group.objects.filter(name=self.name).delete()
        edit.record("group.delete", target=self.name, before=before)


def save_group(actor: Actor, name: str, changes: Mapping[str, Any]) -> GroupSummary:
    write = SaveGroup(name=storable(name.strip()), changes=dict(changes))
    ChangeSet.of(write).apply(actor)
    return get_group(actor, write.name)


def delete_group(actor: Actor, name: str) -> None:
    ChangeSet.of(DeleteGroup(name=name)).apply(actor)


def _settings_of(group: Group | None) -> dict[str, Any]:
    return {field: getattr(group, field) for field in GroupSettings.model_fields} if group else {}
