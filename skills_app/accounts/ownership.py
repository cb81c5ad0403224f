"""Which team each stored row belongs to. It checks no rights.

Most rows belong to the team that has their skill or agent now, so a skill or an agent takes its history along when it
moves. Models are given by name, because this app cannot import those of agents_app.
"""

from collections.abc import Collection
from functools import reduce
from typing import Any

from django.apps import apps
from django.db.models import Model, OuterRef, Q, QuerySet, Subquery

from skills_app.core.calls.vocabulary import Channel
from skills_app.core.values.names import DEFAULT_TEAM, EVERYONE, TEAM_PREFIX
from skills_app.models import AuditRecord, Skill, Team

# For each model, the foreign keys that lead to the row that has the `team`. A model that is not named in this file has
# a `team` column of its own.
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
# These models have no foreign key. They store the name of their agent or their skill.
_OF_NAMED_AGENT = ("TestCase", "TemporarySkill")
_OF_NAMED_SKILL = ("Rollup", "Total", "ArgumentMistake")


def belonging_to(teams: Collection[str], model: type[Model]) -> Q:
    """The condition for the rows that any of these teams can read."""
    name = model.__name__
    if name in _OF_NAMED_AGENT:
        return Q(agent__in=_names(_agents(), teams))
    if name in _OF_NAMED_SKILL:
        return Q(skill__in=_names(Skill.objects.all(), teams)) | Q(skill__in=traffic_keys(teams))
    match name:
        case "Call":
            # The names are fetched first, so that Postgres can tell a quiet team from a busy one and plan for it.
            agents, skills = list(_names(_agents(), teams)), list(_names(Skill.objects.all(), teams))
            return (Q(agent__in=agents) & ~Q(channel=Channel.REPLAY)) | Q(skill__in=skills, version__gt=0)
        case "AuditRecord":
            return Q(team__in=teams) | Q(team="", skill__in=_names(Skill.objects.all(), teams))
        case "Audience":  # One row covers many skills, and is only ever read for a visible skill.
            return Q()
        case "ChangeRequest":
            return Q(teams__overlap=list(teams))
        case "Folder":  # Its config.yaml has the settings of all its teams.
            return Q(teams__contained_by=list(teams))
        case "Usage":
            of_skills = Q(skill__in=_names(Skill.objects.all(), teams)) | Q(skill__in=[TEAM_PREFIX + t for t in teams])
            return Q(agent__in=_names(_agents(), teams)) | of_skills
        case "Team":
            return Q(name__in=teams)
    return Q(("__".join([*_OWNER.get(name, ()), "team", "in"]), teams))


def team_of(row: Any) -> str:
    """The team whose members may change this row.

    A call belongs to its skill's team, or to its agent's team if no stored skill ran.
    """
    name = type(row).__name__
    if name == "Team":
        return row.name
    # These can have several teams. Code that needs all of them checks each one itself.
    if name in ("ChangeRequest", "Folder"):
        return row.teams[0]
    if name in _OF_NAMED_SKILL or (name == "Call" and row.version):
        return getattr(row, "skill_team", None) or _team_of_named(Skill.objects.all(), row.skill)
    if name in _OF_NAMED_AGENT or name == "Call":
        return getattr(row, "agent_team", None) or team_of_agent(row.agent)
    if name == "AuditRecord":
        return row.team or _team_of_named(Skill.objects.all(), row.skill)
    return reduce(getattr, _OWNER.get(name, ()), row).team_id


def readers_of(row: Any) -> set[str]:
    """The teams that can read this row.

    The team of a call's agent can read that call too, unless it is a replay, which the skill's team made.
    """
    if type(row).__name__ != "Call" or row.channel == Channel.REPLAY:
        return {team_of(row)}
    return {team_of(row), getattr(row, "agent_team", None) or team_of_agent(row.agent)}


def with_teams(calls: QuerySet[Any]) -> QuerySet[Any]:
    """Add each call's teams to the query, so that `team_of` and `readers_of` need no further query for it."""
    return calls.annotate(
        skill_team=Subquery(Skill.objects.filter(name=OuterRef("skill")).values("team")),
        agent_team=Subquery(_agents().filter(name=OuterRef("agent")).values("team")),
    )


def team_of_agent(name: str) -> str:
    return _team_of_named(_agents(), name)


def open_to_agent(name: str) -> Q:
    """The condition for the skills whose allowlist or group admits this agent."""
    team = team_of_agent(name)
    named = Q(allowlist__overlap=[name, TEAM_PREFIX + team]) | Q(group_agents__contains=[name])
    return named | Q(allowlist__contains=[EVERYONE], team=team)


def shared_with(teams: Collection[str]) -> Q:
    """The condition for other teams' skills that admit an agent of these teams."""
    entries = [*(TEAM_PREFIX + team for team in teams), *_names(_agents(), teams)]
    return (Q(allowlist__overlap=entries) | Q(group_agents__overlap=entries)) & ~Q(team__in=teams)


def traffic_keys(teams: Collection[str]) -> list[str]:
    """The names of the rollups that sum these teams' calls. Each has the form "SKILL_TEAM AGENT_TEAM"."""
    every = [*Team.objects.values_list("name", flat=True), AuditRecord.DELETED_TEAM]
    return [f"{one} {other}" for one in every for other in every if one in teams or other in teams]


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
