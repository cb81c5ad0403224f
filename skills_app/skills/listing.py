"""Selectors for the console's list of skills."""

from collections.abc import Collection

from django.db.models import QuerySet

from skills_app.accounts.actor import Actor
from skills_app.models import Skill
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import find_skills, visible_skills


def find_names(actor: Actor, wanted: SkillFilter, *, last_changed_first: bool = False) -> QuerySet[Skill, str]:
    names = find_skills(actor, wanted).values_list("name", flat=True)
    return names.order_by("-updated_at", "name") if last_changed_first else names


def find_revisions(actor: Actor, wanted: SkillFilter, *, without: Collection[str]) -> dict[str, int]:
    """The revision of each matching skill, except for the skills named in `without`."""
    return dict(find_skills(actor, wanted).exclude(name__in=without).values_list("name", "revision"))


def listed_skills(actor: Actor, names: Collection[str]) -> list[Skill]:
    """These skills in the order given, with their versions and rollouts but without the definitions."""
    skills = visible_skills(actor).select_related("shown", "rollout__version")
    by_name = skills.defer("shown__data", "rollout__version__data").in_bulk(names, field_name="name")
    return [by_name[name] for name in names]
