"""Finds a skill or a version without asking who wants it. Pages and the API use `selectors` instead."""

from collections.abc import Mapping

from django.db.models import QuerySet

from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.models import Skill, Version


def skill_named(name: str, within: QuerySet[Skill] | None = None) -> Skill:
    skills = Skill.objects.all() if within is None else within
    skill = skills.select_related("live", "shown").filter(name=name).first()
    if skill is None:
        raise NotFound(Text("No skill is called {name}.", name=name))
    return skill


def version_numbered(skill: Skill, number: int) -> Version:
    return versions_numbered({skill: number})[skill]


def versions_numbered(numbers: Mapping[Skill, int]) -> dict[Skill, Version]:
    """One version of each skill. It takes a query for each distinct number, and not for each skill."""
    stored: dict[int, Version] = {}
    for number in set(numbers.values()):
        skills = [skill for skill, wanted in numbers.items() if wanted == number]
        versions = Version.objects.filter(skill__in=skills, number=number).select_related("bundle")
        stored |= {version.skill_id: version for version in versions}
    for skill, number in numbers.items():
        if skill.id not in stored:
            message = Text("{name} has no version {number}.", name=skill.name, number=number)
            raise NotFound.about("version", message)
        stored[skill.id].skill = skill
    return {skill: stored[skill.id] for skill in numbers}
