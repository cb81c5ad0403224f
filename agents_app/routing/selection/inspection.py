"""Explains a selection to operators. It runs the same code as the runtime, and never shows users' past messages."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from agents_app.routing.index.tiers import Tier
from agents_app.routing.ranker import client
from agents_app.routing.ranker.questions import Confusable, Kind, Pairs, Ranking, Reasons
from agents_app.routing.selection.choice import Selection, build_selection, criteria_for
from agents_app.routing.selection.skill_table import Available, SkillTable, table_of, tokens_of
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import NotFound
from skills_app.core.text import Text

NEAR_MISSES = 5


class Placed(BaseModel):
    skill: str
    version: int
    description: str
    group: str | None
    tokens: int
    rank: int | None = Field(description="Among all of the agent's skills. Null if nothing in it matches.")
    tier: Tier | None = Field(description="Why it is offered. Null if it is not.")
    reasons: Reasons | None


class Inspection(BaseModel):
    ranker: Kind
    limit: int
    available: int = Field(description="How many skills this user may call.")
    offered: int
    core: int
    tokens: int = Field(description="The estimated cost of the offered skills.")
    tokens_of_all: int
    triggered: dict[str, str] = Field(description="Each triggered group, with the keyword that did it.")
    skills: list[Placed] = Field(description="The offered skills, then the nearest misses.")

    @property
    def saved(self) -> float:
        """The share of tokens saved, compared with offering every skill."""
        return max(0, 1 - self.tokens / self.tokens_of_all) if self.tokens_of_all else 0


class SimilarSkills(BaseModel):
    similarity: float
    skills: tuple[str, str]
    descriptions: tuple[str, str]


@dataclass(frozen=True)
class TriedMessage:
    """A message to try. `also` names a skill to include in the result, however low it ranks."""

    caller: Caller
    message: str
    limit: int | None = None
    also: str = ""


def check_agent(snapshot: Snapshot, name: str) -> None:
    if name not in snapshot.agents:
        raise NotFound(Text("No agent is called {name}.", name=name))


async def inspect(snapshot: Snapshot, tried: TriedMessage) -> Inspection:
    caller = tried.caller
    check_agent(snapshot, caller.agent)
    criteria = await criteria_for(snapshot, caller, tried.limit or snapshot.agents[caller.agent].skill_limit)

    def work() -> Inspection:
        available = table_of(snapshot, caller.agent).available_to(snapshot, caller)
        ranking = available.rank(tried.message)
        selection = build_selection(available, ranking, criteria, tried.message)
        everything = snapshot.offered(caller)
        return Inspection(
            ranker=ranking.ranker,
            limit=criteria.limit,
            available=len(everything),
            offered=len(selection.tools),
            core=len(available.tools(available.table.core)),
            tokens=sum(map(tokens_of, selection.tools)),
            tokens_of_all=sum(map(tokens_of, everything)),
            triggered=available.triggered(snapshot.keywords_for(caller.agent), tried.message),
            skills=_placed(available, ranking, selection, tried),
        )

    return await client.in_thread(work)


def confusable(snapshot: Snapshot, agent: str, limit: int = 20) -> tuple[Kind, list[SimilarSkills]]:
    """The pairs of the agent's skills that read most alike. It blocks until the ranker answers."""
    check_agent(snapshot, agent)
    tools = [skill.tools[0] for skill in snapshot.granted(agent) if skill.tools]
    if len(tools) < 2:
        return "keyword", []
    table = SkillTable(tools)
    answer: Pairs = client.ask(Confusable(table.key, "", limit=limit), table.documents)
    return answer.ranker, [_pair(similarity, tools[one], tools[other]) for similarity, one, other in answer.pairs]


def _pair(similarity: float, one: Tool, other: Tool) -> SimilarSkills:
    descriptions = one.definition.description, other.definition.description
    return SimilarSkills(similarity=round(similarity, 3), skills=(one.name, other.name), descriptions=descriptions)


def _placed(available: Available, ranking: Ranking, selection: Selection, tried: TriedMessage) -> list[Placed]:
    """The chosen skills, then the nearest misses, then the skill that was asked about."""
    ranks = {row: rank for rank, row in enumerate(ranking.rows[: ranking.matches], 1)}
    missed = [tool for tool in available.tools(ranks) if tool.name not in selection.tiers][:NEAR_MISSES]
    asked = [] if available.row(tried.also) is None else [available.tool(tried.also)]
    rows = {tool: available.row(tool.name) for tool in [*selection.tools, *missed, *asked]}
    reasons = available.rank(tried.message, explain=[row for row in rows.values() if row is not None]).reasons
    return [
        Placed(
            skill=tool.name,
            version=tool.number,
            description=tool.definition.description,
            group=tool.definition.group,
            tokens=tokens_of(tool),
            rank=None if row is None else ranks.get(row),
            tier=selection.tiers.get(tool.name),
            reasons=None if row is None else reasons[row],
        )
        for tool, row in rows.items()
    ]
