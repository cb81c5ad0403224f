"""Finding agents with no check of rights, for services and tasks. Pages and the API use `selectors`."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import QuerySet

from agents_app.models import Agent
from skills_app.core.errors import Invalid, NotFound
from skills_app.core.text import Text
from skills_app.models import Connection, Skill


class ConnectionUsers(NamedTuple):
    skills: list[str]
    archived_skills: list[str]
    agents: list[str]


def get_agent(name: str, agents: QuerySet[Agent] | None = None) -> Agent:
    """`agents` narrows the search."""
    agent = (Agent.objects.all() if agents is None else agents).filter(name=name).first()
    if agent is None:
        raise NotFound(Text("No agent is called {name}.", name=name))
    return agent


def check_agents(names: Collection[str], field: str) -> None:
    """Refuse the input's `field` if it names an agent that does not exist."""
    known = set(Agent.objects.filter(name__in=names).values_list("name", flat=True))
    if unknown := [name for name in names if name not in known]:
        raise Invalid.by_field({field: [Text("No agent is called {name}.", name=name) for name in unknown]})


def connection_users(connection: Connection, skills: QuerySet[Skill], agents: QuerySet[Agent]) -> ConnectionUsers:
    """Which of these use the connection. Any version of its team's skills counts, since any can be released."""
    name, skills = connection.name, skills.filter(team=connection.team_id)
    using = skills.filter(versions__connections__contains=[name]).distinct().order_by("name")
    return ConnectionUsers(
        skills=list(using.filter(archived=False).values_list("name", flat=True)),
        archived_skills=list(using.filter(archived=True).values_list("name", flat=True)),
        agents=[agent.name for agent in agents.order_by("name") if agent.settings.connection == name],
    )
