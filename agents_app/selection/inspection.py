"""A selection taken apart for operators. It runs the runtime's own code, and shows no past message."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from agents_app.ranker import client
from agents_app.ranker.questions import Confusable, Kind, Pairs, Ranking, Reasons
from agents_app.selection.catalogue import Catalogue, Offer, catalogue_of, tokens_of
from agents_app.selection.choice import Selection, compose, wish_of
from agents_app.snapshot import Snapshot
from agents_app.tools import Tool
from skills_app.core.call import Caller
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.routing.tiers import Tier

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
        return max(0, 1 - self.tokens / self.tokens_of_all) if self.tokens_of_all else 0


class Pair(BaseModel):
    similarity: float
    skills: tuple[str, str]
    descriptions: tuple[str, str]


@dataclass(frozen=True)
class Trial:
    """A message to try. `also` names a skill to show wherever it ranks."""

    caller: Caller
    message: str
    limit: int | None = None
    also: str = ""


def check_agent(snapshot: Snapshot, name: str) -> None:
    if name not in snapshot.agents:
        raise NotFound(Text("No agent is called {name}.", name=name))


async def inspect(snapshot: Snapshot, trial: Trial) -> Inspection:
    caller = trial.caller
    check_agent(snapshot, caller.agent)
    wish = await wish_of(snapshot, caller, trial.limit or snapshot.agents[caller.agent].skill_limit)

    def work() -> Inspection:
        offer = catalogue_of(snapshot, caller.agent).offer(caller)
        ranking = offer.rank(trial.message)
        selection = compose(offer, ranking, wish, trial.message)
        everything = snapshot.offered(caller)
        return Inspection(
            ranker=ranking.ranker,
            limit=wish.limit,
            available=len(everything),
            offered=len(selection.tools),
            core=len(offer.tools(offer.catalogue.core)),
            tokens=sum(map(tokens_of, selection.tools)),
            tokens_of_all=sum(map(tokens_of, everything)),
            triggered=offer.triggered(snapshot.groups, trial.message),
            skills=_placed(offer, ranking, selection, trial),
        )

    return await client.off_loop(work)


def confusable(snapshot: Snapshot, agent: str, limit: int = 20) -> tuple[Kind, list[Pair]]:
    """The agent's skills that read most alike, each with its nearest. It blocks."""
    check_agent(snapshot, agent)
    tools = [skill.tools[0] for skill in snapshot.granted(agent) if skill.tools]
    if len(tools) < 2:
        return "keyword", []
    catalogue = Catalogue(tools)
    answer: Pairs = client.ask(Confusable(catalogue.key, "", limit=limit), catalogue.documents)
    return answer.ranker, [_pair(similarity, tools[one], tools[other]) for similarity, one, other in answer.pairs]


def _pair(similarity: float, one: Tool, other: Tool) -> Pair:
    descriptions = one.definition.description, other.definition.description
    return Pair(similarity=round(similarity, 3), skills=(one.name, other.name), descriptions=descriptions)


def _placed(offer: Offer, ranking: Ranking, selection: Selection, trial: Trial) -> list[Placed]:
    ranks = {row: rank for rank, row in enumerate(ranking.rows[: ranking.matches], 1)}
    missed = [tool for tool in offer.tools(ranks) if tool.name not in selection.tiers][:NEAR_MISSES]
    asked = [] if offer.row(trial.also) is None else [offer.tool(trial.also)]
    rows = {tool: offer.row(tool.name) for tool in [*selection.tools, *missed, *asked]}
    reasons = offer.rank(trial.message, explain=[row for row in rows.values() if row is not None]).reasons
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
