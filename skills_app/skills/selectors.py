"""Reads skills, versions and groups for an actor, who gets only what the policy lets them see."""

from django.db.models import Count, QuerySet

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.models import Skill, Version
from skills_app.models.groups import Group
from skills_app.skills.group_settings import GroupSettings, GroupSummary
from skills_app.skills.lookup import skill_named, version_numbered
from skills_app.skills.search import STATES, SkillFilter


def visible_skills(actor: Actor) -> QuerySet[Skill]:
    """Where other selectors start. It includes archived skills."""
    return policy.visible_to(actor, Skill.objects.all())


def get_skill(actor: Actor, name: str) -> Skill:
    return skill_named(name, visible_skills(actor))


def find_skills(actor: Actor, wanted: SkillFilter) -> QuerySet[Skill]:
    return visible_skills(actor).filter(*wanted.conditions()).order_by("name")


def state_counts(actor: Actor) -> dict[str, int]:
    """How many skills are in each of `STATES`, under keys such as `is_off`."""
    counts = {f"is_{state}": Count("id", filter=condition) for state, condition in STATES.items()}
    return visible_skills(actor).aggregate(**counts)


def get_version(actor: Actor, skill: Skill, number: int) -> Version:
    policy.require(actor, Verb.READ, skill)
    return version_numbered(skill, number)


def list_versions(actor: Actor, skill: Skill) -> QuerySet[Version]:
    """Newest first."""
    return policy.visible_to(actor, skill.versions.order_by("-number"))


def version_labels(actor: Actor, name: str) -> dict[int, str]:
    """The label of each version by its number, newest first. Empty if there is no such skill."""
    versions = policy.visible_to(actor, Version.objects.filter(skill__name=name))
    return dict(versions.order_by("-number").values_list("number", "label"))


def list_groups(actor: Actor) -> list[GroupSummary]:
    """Every group that has keywords or skills, by name."""
    members = visible_skills(actor).filter(archived=False).exclude(shown__group="")
    sizes = dict(members.values_list("shown__group").annotate(Count("id")).order_by())
    groups = policy.visible_to(actor, Group.objects.all())
    saved = {row["name"]: row for row in groups.values("name", *GroupSettings.model_fields)}
    return [
        GroupSummary.model_construct(**saved.get(name, {"name": name}), skills=sizes.get(name, 0))
        for name in sorted(saved.keys() | sizes.keys())
    ]


def group_names(actor: Actor) -> list[str]:
    return [group.name for group in list_groups(actor)]


def get_group(actor: Actor, name: str) -> GroupSummary:
    for group in list_groups(actor):
        if group.name == name:
            return group
    raise NotFound(Text("No group is called {name}.", name=name))
