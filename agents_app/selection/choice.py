"""One selection: rank what the caller is offered, then fill the list tier by tier."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from agents_app import database
from agents_app.ranker import client
from agents_app.ranker.questions import Kind, Ranking
from agents_app.selection import finder
from agents_app.selection.catalogue import Catalogue, Offer, catalogue_of, tokens_of
from agents_app.snapshot import Snapshot
from agents_app.tools import Tool
from skills_app.core.call import Caller
from skills_app.core.errors import Unavailable
from skills_app.core.jsontext import storable
from skills_app.routing.tiers import Candidates, Tier, affordable, fill

RECENT_SKILLS = 5
RECENT_TIMEOUT_S = 2

_RECENT = f"""
    SELECT skill FROM agents_app_call
    WHERE conversation = %s AND conversation <> '' AND agent = %s AND version > 0 AND parent IS NULL
    GROUP BY skill ORDER BY max(at) DESC LIMIT {RECENT_SKILLS}
"""


@dataclass(frozen=True)
class Selection:
    tools: list[Tool]
    ranker: Kind
    tiers: Mapping[str, Tier] = field(default_factory=dict)
    """Why each one is there."""


@dataclass(frozen=True)
class Wish:
    """What shapes a list beside the ranking."""

    limit: int
    keywords: Mapping[str, Sequence[str]]  # Each group's triggers.
    temporary: Sequence[Tool] = ()
    recent: Sequence[str] = ()
    search: bool = False
    groups: Collection[str] = ()
    tags: Collection[str] = ()
    max_tokens: int | None = None
    format: str = "openai"


async def select(
    snapshot: Snapshot,
    caller: Caller,
    message: str,
    limit: int = 20,
    *,
    groups: Collection[str] = (),
    tags: Collection[str] = (),
    max_tokens: int | None = None,
    format: str = "openai",
    best_first: bool = True,
) -> Selection:
    """Without `best_first`, skills that all fit come in order of name: no ranker starts, and prompt caches hold."""
    few = len(snapshot.granted(caller.agent)) + len(snapshot.temporary(caller)) <= limit
    if few and not best_first and max_tokens is None:
        return Selection(snapshot.offered(caller), "keyword")
    wish = replace(
        await wish_of(snapshot, caller, limit), groups=groups, tags=tags, max_tokens=max_tokens, format=format
    )

    def choose() -> Selection:
        offer = catalogue_of(snapshot, caller.agent).offer(caller)
        return compose(offer, offer.rank(message), wish, message)

    return await client.off_loop(choose)


def select_among(snapshot: Snapshot, tools: Sequence[Tool], message: str, limit: int = 20) -> Selection:
    """The selection from exactly these tools, for comparing versions.

    It blocks until they are embedded, so that one ranker judges every version. It learns nothing from the log,
    where test cases come from.
    """
    offer = Offer(Catalogue(tools))
    return compose(offer, offer.rank(message, patient=True), Wish(limit, snapshot.groups), message)


def rank_among(tools: Sequence[Tool], message: str) -> list[Tool]:
    """The tools that have anything in common with the message, best first. It blocks as `select_among` does."""
    offer = Offer(Catalogue(tools))
    ranking = offer.rank(message, patient=True)
    return offer.tools(ranking.rows[: ranking.matches])


async def wish_of(snapshot: Snapshot, caller: Caller, limit: int) -> Wish:
    search = snapshot.agents[caller.agent].find_skills
    return Wish(limit, snapshot.groups, snapshot.temporary(caller), await _recent_skills(caller), search)


async def _recent_skills(caller: Caller) -> list[str]:
    if not caller.conversation:
        return []
    try:
        async with asyncio.timeout(RECENT_TIMEOUT_S):
            rows = await database.pool.query(_RECENT, [storable(caller.conversation), caller.agent])
    except (Unavailable, TimeoutError):  # Lists are served while Postgres is away.
        return []
    return [row["skill"] for row in rows]


def compose(offer: Offer, ranking: Ranking, wish: Wish, message: str) -> Selection:
    """Core and temporary skills are offered even past the limit or the budget. The rest share what is left."""
    core = offer.tools(offer.catalogue.core)
    always = dict.fromkeys(core, Tier.CORE) | dict.fromkeys(wish.temporary, Tier.TEMPORARY)
    wish = replace(wish, groups=[*wish.groups, *offer.triggered(wish.keywords, message)])
    candidates = _candidates(offer, ranking, wish, {tool.name for tool in core})
    chosen = _choose(offer, candidates, wish, list(always))
    last: dict[Tool, Tier] = {}
    if wish.search and len(chosen) < len(candidates.ranked) and wish.limit > len(always) + 1:
        last = {finder.TOOL: Tier.SEARCH}
        chosen = _choose(offer, candidates, wish, [*always, *last])
    wanted = {tool.name: tool for tool in chosen}
    in_order = islice((wanted[name] for name in candidates.ranked if name in wanted), len(wanted))
    tiers = always | {tool: chosen[tool] for tool in in_order} | last
    return Selection(list(tiers), ranking.ranker, {tool.name: tier for tool, tier in tiers.items()})


def _candidates(offer: Offer, ranking: Ranking, wish: Wish, core: Collection[str]) -> Candidates:
    names = offer.catalogue.names
    ranked, matches = [names[row] for row in ranking.rows], ranking.matches
    if core:
        matches -= len(set(core).intersection(ranked[:matches]))
        ranked = [name for name in ranked if name not in core]

    def open_to_choice(some: Sequence[str]) -> list[str]:
        return [name for name in some if name not in core and offer.row(name) is not None]

    return Candidates(
        ranked,
        matches,
        open_to_choice(wish.recent),
        offer.members(wish.groups, wish.tags),
        lambda name: open_to_choice(offer.tool(name).definition.requires),
    )


def _choose(offer: Offer, candidates: Candidates, wish: Wish, taken: Sequence[Tool]) -> dict[Tool, Tier]:
    tiers = fill(candidates, wish.limit - len(taken))
    names = list(tiers)
    if wish.max_tokens is not None:
        budget = wish.max_tokens - sum(tokens_of(tool, wish.format) for tool in taken)
        names = affordable(names, lambda name: tokens_of(offer.tool(name), wish.format), budget)
    return {offer.tool(name): tiers[name] for name in names}
