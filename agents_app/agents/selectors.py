"""Reading agents and their keys, on behalf of an actor."""

from collections import Counter

from django.db.models import Count, F, Func, Q, QuerySet
from django.utils import timezone

from agents_app.agents import lookup
from agents_app.models import Agent, AgentKey
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.core.values.names import EVERYONE
from skills_app.models import Connection, Skill
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import find_skills, visible_skills


def get_agent(actor: Actor, name: str) -> Agent:
    return lookup.get_agent(name, find_agents(actor))


def find_agents(actor: Actor, text: str = "") -> QuerySet[Agent]:
    """The agents whose name contains the text, by name."""
    agents = policy.visible_to(actor, Agent.objects.order_by("name"))
    return agents.filter(name__icontains=text) if text else agents


def agent_names(actor: Actor, text: str = "") -> list[str]:
    return list(find_agents(actor, text).values_list("name", flat=True))


def agents_with_key_counts(actor: Actor, text: str = "") -> QuerySet[Agent]:
    """Each has `key_count`: how many of its keys work now."""
    working = Q(keys__expires_at=None) | Q(keys__expires_at__gt=timezone.now())
    return find_agents(actor, text).annotate(key_count=Count("keys", filter=working))


def agents_with_keys(actor: Actor) -> QuerySet[Agent]:
    """`working_keys` then needs no query for each of these."""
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
    skills = visible_skills(actor).filter(archived=False, enabled=True)
    grants = Counter(skills.annotate(agent=Func(F("allowlist"), function="unnest")).values_list("agent", flat=True))
    return {agent.name: grants[agent.name] + grants[EVERYONE] for agent in agents}


def skills_to_grant(actor: Actor, wanted: SkillFilter) -> QuerySet[Skill]:
    """Each comes with the version that lists show, but without that version's definition, which may be large."""
    return find_skills(actor, wanted).select_related("shown").defer("shown__data")


def connection_users(actor: Actor, connection: Connection) -> lookup.ConnectionUsers:
    policy.require(actor, Verb.READ, connection)
    return lookup.connection_users(connection.name, visible_skills(actor), find_agents(actor))
