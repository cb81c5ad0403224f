"""Saving and deleting groups."""

from collections.abc import Mapping
from typing import Any

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.transaction import change
from skills_app.core.values.jsontext import storable
from skills_app.models.groups import Group
from skills_app.skills.group_settings import GroupSettings, GroupSummary
from skills_app.skills.selectors import get_group


def save_group(actor: Actor, name: str, changes: Mapping[str, Any]) -> GroupSummary:
    """Create or change a group. `changes` has fields of `GroupSettings`; the others are unchanged."""
    policy.require(actor, Verb.CHANGE, Thing.GROUP)
    # The name and the settings are compared with the stored ones below, so they are spelled as Postgres stores them.
    name = GroupSummary.parse({"name": storable(name.strip())}).name
    with change(actor) as edit:
        before = Group.objects.filter(name=name).values(*GroupSettings.model_fields).first() or {}
        settings = GroupSettings.parse(before | dict(changes))
        after = {"description": storable(settings.description), "keywords": settings.keywords}
        Group.objects.update_or_create(name=name, defaults=after)
        edit.record_difference("group.update" if before else "group.create", before, after, target=name)
    return get_group(actor, name)


def delete_group(actor: Actor, name: str) -> None:
    """Removes the keywords and description. Its skills stay in the group, since each names it in its definition."""
    policy.require(actor, Verb.CHANGE, Thing.GROUP)
    with change(actor) as edit:
        before = get_group(actor, name).model_dump(include=set(GroupSettings.model_fields))
        Group.objects.filter(name=name).delete()
        edit.record("group.delete", target=name, before=before)
