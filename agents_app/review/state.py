"""Everything in the store that decides what callers get, as plain values.

Every column counts unless it is listed here as bookkeeping. So a column that is added later is reviewed by default.
"""

from dataclasses import dataclass
from typing import Any, Self

from django.db.models import Model

from agents_app.models import Agent, Rollout
from skills_app.accounts.policy import Thing
from skills_app.core.values.names import TEAM_PREFIX, spelled_out
from skills_app.models import Connection, Group, Skill, Team

Row = dict[str, Any]

_BOOKKEEPING: dict[type[Model], set[str]] = {
    Skill: {"shown", "stamp", "updated_at"},
    Rollout: {"id", "started_at", "percent_since", "watch", "watched_until"}
    | {"picked_less", "picked_less_at", "picks_read_until"},
    Agent: {"id", "created_at", "fetched_at"},
    Connection: {"id", "created_at"},
    Group: {"id"},
}


@dataclass(frozen=True)
class State:
    rows: dict[tuple[Thing, str], Row]
    """By kind and name. Each has its `name` and its `team`."""

    @classmethod
    def read(cls) -> Self:
        rollouts = {row.pop("skill"): row for row in _rows(Rollout)}
        rows = {(Thing.SKILL, row["name"]): row | {"rollout": rollouts.get(row["id"])} for row in _rows(Skill)}
        rows |= {(Thing.AGENT, row["name"]): row for row in _rows(Agent)}
        rows |= {(Thing.CONNECTION, row["name"]): row for row in _rows(Connection)}
        rows |= {(Thing.GROUP, f"{row['team']}/{row['name']}"): row for row in _rows(Group)}
        teams = Team.objects.values("name", "require_review")
        return cls(rows | {(Thing.TEAM, row["name"]): {**row, "team": row["name"]} for row in teams})

    def differing_from(self, other: "State") -> list[tuple[Thing, str]]:
        return sorted(key for key in self.rows.keys() | other.rows.keys() if self.rows.get(key) != other.rows.get(key))

    def serves_whole(self, team: str) -> bool:
        """Whether any skill is served to every agent of the team."""
        skills = (row for (thing, _), row in self.rows.items() if thing is Thing.SKILL)
        served = (row for row in skills if row["enabled"] and not row["archived"] and (row["live"] or row["rollout"]))
        return any(
            spelled_out(entry, row["team"]) == TEAM_PREFIX + team for row in served for entry in row["allowlist"]
        )

    def team_of_agent(self, name: str) -> str | None:
        return self.rows.get((Thing.AGENT, name), {}).get("team")


def _rows(model: type[Model]) -> list[Row]:
    columns = [field.name for field in model._meta.concrete_fields if field.name not in _BOOKKEEPING[model]]
    return list(model._default_manager.values(*columns))
