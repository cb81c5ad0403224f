"""Calls and model tokens by agent and by team."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Aggregate, QuerySet, Sum

from agents_app.call_log.statistics.periods import Period, round_down, start_of
from agents_app.models import Agent
from agents_app.models.rollups import ALL_TIME, DAY, HOUR, Usage
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, teams_where, visible_to
from skills_app.core.statistics.figures import OUTCOMES, Figures
from skills_app.core.statistics.tokens import Tokens
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models import Skill

_SUMMED = (*OUTCOMES, "tokens_in", "tokens_out")


@dataclass(frozen=True)
class Share:
    """What one agent, or one team, has used."""

    name: str | None
    """None stands for all the teams that the actor is not in."""
    figures: Figures
    tokens: Tokens

    def body(self) -> dict[str, Any]:
        counts = {name: getattr(self.figures, name) for name in ("calls", *OUTCOMES, "success_rate")}
        return counts | {"tokens_in": self.tokens.input, "tokens_out": self.tokens.output}


@dataclass(frozen=True)
class Shares:
    """Each list has the most calls first."""

    since: datetime
    agents: list[Share]
    teams: list[Share]
    """A team's share is what its agents used, plus the evaluations of its skills."""
    tokens: dict[str, Tokens]
    """By purpose."""

    @property
    def has_tokens(self) -> bool:
        return any(map(any, self.tokens.values()))


class TokenTotal(NamedTuple):
    team: str
    agent: str
    skill: str
    purpose: str
    tokens_in: int
    tokens_out: int


@dataclass(frozen=True)
class UsageTotals:
    """What monitoring reads: everything ever counted."""

    outcomes: dict[tuple[str, str], dict[str, int]]
    """By agent and its team, the number of calls with each outcome."""
    tokens: list[TokenTotal]
    duration_s: float
    teams_of_skills: dict[str, str]


def shares(actor: Actor, period: Period) -> Shares:
    """The period begins at a whole hour, or for a month or a year at a whole day."""
    seconds = DAY if period in ("30d", "1y") else HOUR
    since, own_teams = round_down(start_of(period), seconds), teams_where(actor, Verb.READ, Thing.CALL)
    rows = _usage(actor).filter(seconds=seconds, start__gte=since)
    sums, team_of = rows.values_list("agent", "skill", "purpose").annotate(*_sums(_SUMMED)), _team_finder()
    agents, teams, purposes = (defaultdict[Any, list[Sequence[int]]](list) for _ in range(3))
    for agent, skill, purpose, *amounts in sums:
        team = team_of(agent, skill)
        teams[team if team in own_teams else None].append(amounts)
        purposes[purpose].append(amounts)
        if agent:
            agents[agent].append(amounts)
    tokens = {purpose: _share(purpose, purposes[purpose]).tokens for purpose in Usage.PURPOSES}
    return Shares(since, _busiest_first(agents), _busiest_first(teams), tokens)


def usage_totals(actor: Actor) -> UsageTotals:
    rows, team_of = _usage(actor).filter(seconds=ALL_TIME), _team_finder()
    calls = rows.filter(purpose=Usage.SKILL).values_list("agent").annotate(*_sums(OUTCOMES))
    spent = rows.exclude(tokens_in=0, tokens_out=0).values_list("agent", "skill", "purpose", "tokens_in", "tokens_out")
    return UsageTotals(
        outcomes={(agent, team_of(agent, "")): dict(zip(OUTCOMES, sums, strict=True)) for agent, *sums in calls},
        tokens=[TokenTotal(team_of(*row[:2]), *row) for row in spent],
        duration_s=(rows.aggregate(total=Sum("duration_us"))["total"] or 0) / 1e6,
        teams_of_skills=dict(visible_to(actor, Skill.objects.all()).values_list("name", "team")),
    )


def _usage(actor: Actor) -> QuerySet[Usage]:
    return visible_to(actor, Usage.objects.all())


def _sums(columns: Sequence[str]) -> list[Aggregate]:
    return [Sum(column) for column in columns]


def _team_finder() -> Callable[[str, str], str]:
    """Gives the team of a row's agent, or of its skill if it has no agent."""
    of_agent, of_skill = (dict(model.objects.values_list("name", "team")) for model in (Agent, Skill))
    return lambda agent, skill: (of_agent.get(agent) if agent else of_skill.get(skill)) or DEFAULT_TEAM


def _share(name: str | None, rows: list[Sequence[int]]) -> Share:
    *counts, tokens_in, tokens_out = (sum(row[column] for row in rows) for column in range(len(_SUMMED)))
    return Share(name, Figures(**dict[str, Any](zip(OUTCOMES, counts, strict=True))), Tokens(tokens_in, tokens_out))


def _busiest_first(groups: dict[Any, list[Sequence[int]]]) -> list[Share]:
    found = [_share(name, rows) for name, rows in groups.items()]
    return sorted(found, key=lambda share: (-share.figures.calls, share.name or ""))
