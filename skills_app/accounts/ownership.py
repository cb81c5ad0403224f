"""Which team each stored row belongs to. The policy is its only reader.

Most rows belong to the team that has their skill or agent now, so a skill or an agent takes its history along when it
moves. Models are given by name, because this app cannot import those of agents_app.
"""

from collections.abc import Collection
from functools import reduce
from typing import Any

from django.apps import apps
from django.db.models import Model, Q, QuerySet

from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models import Skill

# The foreign keys that lead from a row to the one that has a `team`. A model that is listed nowhere has one itself.
_OWNER = {
    **dict.fromkeys(("Version", "Rollout", "Watch", "Alert", "Origin"), ("skill",)),
    **dict.fromkeys(("Evaluation", "Replay", "Improvement"), ("skill",)),
    "AgentKey": ("agent",),
    "Delivery": ("webhook",),
    "Upstream": ("connection",),
    "Trial": ("evaluation", "skill"),
    "ReplayedCall": ("replay", "skill"),
    "ImprovementCase": ("improvement", "skill"),
}
# These have only the name of their agent or their skill.
_OF_NAMED_AGENT = ("TestCase", "TemporarySkill")
_OF_NAMED_SKILL = ("Rollup", "Total", "ArgumentMistake")


def belonging_to(teams: Collection[str], model: type[Model]) -> Q:
    """The condition for the rows that any of these teams can read."""
    name = model.__name__
    if name in _OF_NAMED_AGENT:
        return Q(agent__in=_names(_agents(), teams))
    if name in _OF_NAMED_SKILL:
        return Q(skill__in=_names(Skill.objects.all(), teams))
    match name:
        case "Call":
            # The names are fetched first, so that Postgres can tell a quiet team from a busy one and plan for it.
            agents, skills = list(_names(_agents(), teams)), list(_names(Skill.objects.all(), teams))
            return Q(agent__in=agents) | Q(skill__in=skills, version__gt=0)
        case "AuditRecord":
            return Q(team__in=teams) | Q(team="", skill__in=_names(Skill.objects.all(), teams))
        case "Audience":  # It names the versions of many skills, and is read only by way of a visible one.
            return Q()
        case "Team":
            return Q(name__in=teams)
    return Q(("__".join([*_OWNER.get(name, ()), "team", "in"]), teams))


def team_of(row: Any) -> str:
    """The team that decides about this row. For a call it is the skill's, or the agent's if no stored skill ran."""
    name = type(row).__name__
    if name == "Team":
        return row.name
    if name in _OF_NAMED_SKILL or (name == "Call" and row.version):
        return _team_of_named(Skill.objects.all(), row.skill)
    if name in _OF_NAMED_AGENT or name == "Call":
        return _team_of_named(_agents(), row.agent)
    if name == "AuditRecord":
        return row.team or _team_of_named(Skill.objects.all(), row.skill)
    return reduce(getattr, _OWNER.get(name, ()), row).team_id


def readers_of(row: Any) -> set[str]:
    """The teams that can read this row. A call has its agent's as well."""
    is_call = type(row).__name__ == "Call"
    return {team_of(row), _team_of_named(_agents(), row.agent)} if is_call else {team_of(row)}


def calls_decided_by(teams: Collection[str]) -> Q:
    """The condition for the calls whose `team_of` is one of these."""
    of_skill = Q(skill__in=_names(Skill.objects.all(), teams), version__gt=0)
    return of_skill | (Q(agent__in=_names(_agents(), teams)) & (Q(version=0) | Q(version=None)))


def _agents() -> QuerySet[Any]:
    return apps.get_model("agents_app", "Agent").objects.all()


def _names(rows: QuerySet[Any], teams: Collection[str]) -> QuerySet[Any, str]:
    return rows.filter(team__in=teams).values_list("name", flat=True)


def _team_of_named(rows: QuerySet[Any], name: str) -> str:
    return rows.filter(name=name).values_list("team", flat=True).first() or DEFAULT_TEAM
