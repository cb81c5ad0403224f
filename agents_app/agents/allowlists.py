"""What the entries of an allowlist mean in the store. For calls, the snapshot's resolver reads them in the same way."""

from collections.abc import Collection

from agents_app.agents.lookup import check_agents
from agents_app.models import Agent
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.names import EVERYONE, TEAM_PREFIX, is_agent_entry
from skills_app.models import Team


def check_entries(entries: Collection[str]) -> None:
    """Refuse an agent or a team that does not exist."""
    check_agents([entry for entry in entries if is_agent_entry(entry)], "allowlist")
    if teams := {entry.removeprefix(TEAM_PREFIX) for entry in entries if entry.startswith(TEAM_PREFIX)}:
        unknown = sorted(teams - set(Team.objects.filter(name__in=teams).values_list("name", flat=True)))
        if unknown:
            raise Invalid.by_field({"allowlist": [Text("No team is called {name}.", name=name) for name in unknown]})


def tidy_allowlist(allowlist: Collection[str], team: str) -> list[str]:
    """Without repeats, and without the team's own agents if all of them are allowed."""
    entries = list(dict.fromkeys(allowlist))
    if EVERYONE not in entries or entries == [EVERYONE]:
        return entries
    covered = {EVERYONE, *Agent.objects.filter(team=team, name__in=entries).values_list("name", flat=True)}
    return [EVERYONE, *(entry for entry in entries if entry not in covered)]
