"""Reads skills, versions and groups for an actor, who gets only what the policy lets them see."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Case, Count, QuerySet, When

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Invalid, NotFound
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models import Skill, Version
from skills_app.models.groups import Group
from skills_app.skills.group_settings import GroupSettings, GroupSummary
from skills_app.skills.lookup import skill_named, version_numbered
from skills_app.skills.references import References
from skills_app.skills.search import STATES, SkillFilter


def visible_skills(actor: Actor) -> QuerySet[Skill]:
    """Where other selectors start. It includes archived skills."""
    return policy.visible_to(actor, Skill.objects.all())


def get_skill(actor: Actor, name: str) -> Skill:
    return skill_named(name, visible_skills(actor))


def find_skills(actor: Actor, wanted: SkillFilter) -> QuerySet[Skill]:
    return visible_skills(actor).filter(*wanted.conditions()).order_by("name")


def skills_with_versions(actor: Actor, wanted: SkillFilter) -> QuerySet[Skill]:
    """Like `find_skills`, with each skill's live, shown and candidate versions loaded in the same query."""
    return find_skills(actor, wanted).select_related("live", "shown", "rollout__version")


def best_matches(actor: Actor, text: str, limit: int) -> list[tuple[str, str]]:
    """The name and title of skills that mention the text. Those that have it in their name come first."""
    closeness = Case(When(name__iexact=text, then=0), When(name__icontains=text, then=1), default=2)
    skills = find_skills(actor, SkillFilter(q=text)).order_by(closeness, "name")
    return list(skills.values_list("name", "shown__title")[:limit])


def skills_by_name(actor: Actor, names: Iterable[str]) -> dict[str, Skill]:
    return visible_skills(actor).select_related("shown").in_bulk(list(names), field_name="name")


def workflows_with_step(actor: Actor, name: str) -> list[str]:
    """The names of the workflows that have this skill as a step."""
    workflows = find_skills(actor, SkillFilter()).filter(shown__steps__contains=[name])
    return list(workflows.values_list("name", flat=True))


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


def version_history(actor: Actor, skill: Skill) -> QuerySet[Version]:
    """Like `list_versions`, without loading the definitions."""
    return list_versions(actor, skill).defer("data")


def version_choices(actor: Actor, skill: Skill) -> QuerySet[Version]:
    """Like `list_versions`, loading only each version's number, label and note."""
    return list_versions(actor, skill).only("skill", "number", "label", "note")


def newest_version(actor: Actor, skill: Skill) -> Version:
    return list_versions(actor, skill)[0]


def version_before(actor: Actor, skill: Skill, number: int) -> Version | None:
    return list_versions(actor, skill).filter(number=number - 1).first()


def waiting_version(actor: Actor, skill: Skill) -> Version | None:
    """The newest version, if it was saved after the last one that any caller was given."""
    policy.require(actor, Verb.READ, skill)
    return skill.waiting


def file_paths(actor: Actor, version: Version) -> list[str]:
    """The paths of the files that come with the version."""
    policy.require(actor, Verb.READ, version)
    return list(version.bundle.files.order_by("path").values_list("path", flat=True)) if version.bundle else []


def checked_definition(actor: Actor, data: Any, has_code: bool, team: str = "") -> Definition:
    """The definition as it would be saved, or the error that saving it would raise. Nothing is stored."""
    team = policy.team_for_new(actor, Thing.SKILL, team)
    references = References()
    definition = references.parse(data)
    references.check(definition, has_code, team)
    return definition


def list_groups(actor: Actor) -> list[GroupSummary]:
    """Every group that has keywords or skills, by name. Each team has groups of its own."""
    members = visible_skills(actor).filter(archived=False).exclude(shown__group="")
    counted = members.values_list("shown__group", "team").annotate(Count("id")).order_by()
    sizes = {(name, team): size for name, team, size in counted}
    groups = policy.visible_to(actor, Group.objects.all())
    saved = {(row["name"], row["team"]): row for row in groups.values("name", "team", *GroupSettings.model_fields)}
    return [
        GroupSummary.model_construct(**saved.get(key, {"name": key[0], "team": key[1]}), skills=sizes.get(key, 0))
        for key in sorted(saved.keys() | sizes.keys())
    ]


def group_names(actor: Actor, team: str = "") -> list[str]:
    return list(dict.fromkeys(group.name for group in list_groups(actor) if team in ("", group.team)))


def group_members(actor: Actor, name: str, limit: int, team: str = "") -> list[str]:
    """The names of the group's first skills, in alphabetical order."""
    return list(find_skills(actor, SkillFilter(group=name, team=team)).values_list("name", flat=True)[:limit])


def find_group(actor: Actor, name: str, team: str = "") -> GroupSummary | None:
    """`team` is needed only if several of the actor's teams have such a group, and the default team has none."""
    found = {group.team: group for group in list_groups(actor) if group.name == name and team in ("", group.team)}
    if len(found) > 1 and DEFAULT_TEAM not in found:
        raise Invalid.about("team", Text("Choose one of your teams: {names}.", names=", ".join(found)))
    return found.get(DEFAULT_TEAM) or next(iter(found.values()), None)


def get_group(actor: Actor, name: str, team: str = "") -> GroupSummary:
    if group := find_group(actor, name, team):
        return group
    raise NotFound(Text("No group is called {name}.", name=name))
