"""Reading agents and their keys, on behalf of an actor."""

from collections import defaultdict

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from agents_app.agents import lookup
from agents_app.models import Agent, AgentKey
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.values.names import TEAM_PREFIX, is_agent_entry, spelled_out
from skills_app.models import Connection, Skill
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import find_skills, visible_skills


def get_agent(actor: Actor, name: str) -> Agent:
    return lookup.get_agent(name, find_agents(actor))


def find_agents(actor: Actor, text: str = "") -> QuerySet[Agent]:
    """The agents whose name contains the text, by name."""
    agents = policy.visible_to(actor, Agent.objects.order_by("name"))
    return agents.filter(name__icontains=text) if text else agents


def agent_names(actor: Actor, text: str = "", team: str = "") -> list[str]:
    agents = find_agents(actor, text)
    return list((agents.filter(team=team) if team else agents).values_list("name", flat=True))


def agents_allowed(actor: Actor, skill: Skill) -> set[str]:
    """The agents that the skill's allowlist or group names, plus the actor's agents whose whole team it admits."""
    entries = {spelled_out(entry, skill.team_id) for entry in skill.open_to}
    by_team = {name for name, team in find_agents(actor).values_list("name", "team") if TEAM_PREFIX + team in entries}
    return by_team | set(filter(is_agent_entry, entries))


def agents_to_try(actor: Actor) -> list[str]:
    """The names of the agents that the actor may act as in the playground."""
    teams = policy.teams_where(actor, Verb.TRY, Thing.SKILL)
    return list(find_agents(actor).filter(team__in=teams).values_list("name", flat=True))


def agents_with_key_counts(actor: Actor, text: str = "") -> QuerySet[Agent]:
    """Each has `key_count`: how many of its keys work now."""
    working = Q(keys__expires_at=None) | Q(keys__expires_at__gt=timezone.now())
    return find_agents(actor, text).annotate(key_count=Count("keys", filter=working))


def agents_with_keys(actor: Actor) -> QuerySet[Agent]:
    """The agents with their keys already loaded, so that `working_keys` needs no query for them."""
    return find_agents(actor).prefetch_related("keys")


def keys_of(actor: Actor, agent: Agent) -> QuerySet[AgentKey]:
    """Every key that the agent has had, newest first."""
    return policy.visible_to(actor, agent.keys.order_by("-id"))


def working_keys(actor: Actor, agent: Agent) -> list[AgentKey]:
    """The keys that are neither revoked nor expired, newest first."""
    policy.require(actor, Verb.READ, agent)
    return sorted((key for key in agent.keys.all() if key.active), key=lambda key: -key.id)


def skill_counts(actor: Actor, agents: list[Agent]) -> dict[str, int]:
    """For each agent's name, how many skills are switched on and open to it."""
    served = Skill.objects.filter(archived=False, enabled=True)
    skills_by_entry = defaultdict(set)
    for skills in (policy.visible_to(actor, served), policy.shared_with(actor, served)):
        for skill, team, allowlist, by_group in skills.values_list("id", "team", "allowlist", "group_agents"):
            for entry in allowlist + by_group:
                skills_by_entry[spelled_out(entry, team)].add(skill)
    whole = {agent.name: skills_by_entry[TEAM_PREFIX + agent.team_id] for agent in agents}
    return {name: len(skills) + len(skills_by_entry[name] - skills) for name, skills in whole.items()}


def skills_to_grant(actor: Actor, wanted: SkillFilter) -> QuerySet[Skill]:
    """Each comes with the version that lists show, but without that version's definition, which may be large."""
    return find_skills(actor, wanted).select_related("shown").defer("shown__data")


def connection_users(actor: Actor, connection: Connection) -> lookup.ConnectionUsers:
    policy.require(actor, Verb.READ, connection)
    return lookup.connection_users(connection, visible_skills(actor), find_agents(actor))
