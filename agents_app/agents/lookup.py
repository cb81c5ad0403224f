"""Finding agents with no check of rights, for services and tasks. Pages and the API use `selectors`."""

from collections.abc import Collection

from django.db.models import QuerySet

from agents_app.models import Agent
from skills_app.core.errors import Invalid, NotFound
from skills_app.core.text import Text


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
