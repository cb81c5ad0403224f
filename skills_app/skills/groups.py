"""Groups: domains of skills, and the keywords that pull them into a selection."""

from collections.abc import Mapping
from typing import Annotated, Any

from django.db.models import Count
from pydantic import AfterValidator, Field

from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import change
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.core.values.words import phrase
from skills_app.models import Skill
from skills_app.models.groups import Group


def _check_keywords(keywords: list[str]) -> list[str]:
    kept = list(dict.fromkeys(filter(None, (storable(keyword.strip()) for keyword in keywords))))
    for keyword in kept:
        if len(keyword) > 100 or not phrase(keyword).strip():
            raise ValueError(Text("A keyword has letters or digits, and at most 100 characters."))
    return kept


class GroupSettings(Strict):
    description: str = Field("", max_length=2000)
    keywords: Annotated[list[str], Field(max_length=200), AfterValidator(_check_keywords)] = []


class GroupSummary(GroupSettings):
    name: str = Field(min_length=1, max_length=100)
    skills: int = 0


def list_groups() -> list[GroupSummary]:
    """Every group that has keywords or skills, by name."""
    members = Skill.objects.filter(archived=False).exclude(shown__group="")
    sizes = dict(members.values_list("shown__group").annotate(Count("id")).order_by())
    saved = {row["name"]: row for row in Group.objects.values("name", *GroupSettings.model_fields)}
    return [
        GroupSummary.model_construct(**saved.get(name, {"name": name}), skills=sizes.get(name, 0))
        for name in sorted(saved.keys() | sizes.keys())
    ]


def get_group(name: str) -> GroupSummary:
    for group in list_groups():
        if group.name == name:
            return group
    raise NotFound(Text("No group is called {name}.", name=name))


def save_group(actor: Actor, name: str, changes: Mapping[str, Any]) -> GroupSummary:
    """Create or change a group. `changes` has fields of `GroupSettings`; the others are unchanged."""
    name = GroupSummary.parse({"name": storable(name.strip())}).name
    with change(actor) as edit:
        before = Group.objects.filter(name=name).values(*GroupSettings.model_fields).first() or {}
        settings = GroupSettings.parse(before | dict(changes))
        after = {"description": storable(settings.description), "keywords": settings.keywords}
        Group.objects.update_or_create(name=name, defaults=after)
        edit.record_difference("group.update" if before else "group.create", before, after, target=name)
    return get_group(name)


def delete_group(actor: Actor, name: str) -> None:
    """Remove the keywords and description. Skills name their group in their own versions, which stay."""
    with change(actor) as edit:
        before = get_group(name).model_dump(include=set(GroupSettings.model_fields))
        Group.objects.filter(name=name).delete()
        edit.record("group.delete", target=name, before=before)
