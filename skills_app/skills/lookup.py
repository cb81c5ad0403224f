"""Finds a skill or a version without asking who wants it. Pages and the API use `selectors` instead."""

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
    version = skill.versions.filter(number=number).first()
    if version is None:
        message = Text("{name} has no version {number}.", name=skill.name, number=number)
        raise NotFound.about("version", message)
    return version
