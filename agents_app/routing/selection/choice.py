"""One selection: rank the skills that the caller may use, then fill the list tier by tier."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from agents_app import database
from agents_app.models import Call
from agents_app.routing.index.tiers import Candidates, Tier, fill, within_budget
from agents_app.routing.ranker import client
from agents_app.routing.ranker.questions import Kind, Ranking
from agents_app.routing.selection import find_skills
from agents_app.routing.selection.skill_table import Available, SkillTable, table_of, tokens_of
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Unavailable

RECENT_SKILLS = 5
RECENT_TIMEOUT_S = 2

_RECENT = f"""
    SELECT skill FROM {Call._meta.db_table}
    WHERE conversation = %s AND conversation <> '' AND agent = %s AND version > 0 AND parent IS NULL
    GROUP BY skill ORDER BY max(at) DESC LIMIT {RECENT_SKILLS}
"""


@dataclass(frozen=True)
class Selection:
    tools: list[Tool]
    ranker: Kind
    tiers: Mapping[str, Tier] = field(default_factory=dict)  # Why each skill was chosen, by its name.


@dataclass(frozen=True)
class Criteria:
    """Everything other than the ranking that decides which skills are chosen."""

    limit: int
    keywords: Mapping[str, Sequence[str]]  # Each group's trigger keywords.
    temporary: Sequence[Tool] = ()
    recent: Sequence[str] = ()  # The skills just used in this conversation.
    search: bool = False  # Whether to add the find_skills tool when skills are left out.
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
    """The skills to offer for this message.

    Without `best_first`, an agent whose skills all fit gets them in order of name. The ranker is then not asked,
    and the list is the same for every message, so the model's prompt cache stays valid.
    """
    all_fit = len(snapshot.granted(caller.agent)) + len(snapshot.temporary(caller)) <= limit
    if all_fit and not best_first and max_tokens is None:
        return Selection(snapshot.offered(caller), "keyword")
    criteria = replace(
        await criteria_for(snapshot, caller, limit), groups=groups, tags=tags, max_tokens=max_tokens, format=format
    )

    def choose() -> Selection:
        available = table_of(snapshot, caller.agent).available_to(snapshot, caller)
        return build_selection(available, available.rank(message), criteria, message)

    return await client.in_thread(choose)


def select_from(snapshot: Snapshot, tools: Sequence[Tool], message: str, limit: int = 20, agent: str = "") -> Selection:
    """Select from exactly these tools. Evaluations use it to compare two versions.

    It blocks until the tools are embedded, so that both versions are ranked in the same way. It ignores past
    messages, since test cases are often made from them.
    """
    available = Available(SkillTable(tools))
    return build_selection(
        available, available.rank(message, wait_for_model=True), Criteria(limit, snapshot.keywords_for(agent)), message
    )


def rank_tools(tools: Sequence[Tool], message: str) -> list[Tool]:
    """The tools that have anything in common with the message, best first. It blocks as `select_from` does."""
    available = Available(SkillTable(tools))
    ranking = available.rank(message, wait_for_model=True)
    return available.tools(ranking.rows[: ranking.matches])


async def criteria_for(snapshot: Snapshot, caller: Caller, limit: int) -> Criteria:
    search = snapshot.agents[caller.agent].find_skills
    return Criteria(
        limit, snapshot.keywords_for(caller.agent), snapshot.temporary(caller), await _recent_skills(caller), search
    )


async def _recent_skills(caller: Caller) -> list[str]:
    if not caller.conversation:
        return []
    try:
        async with asyncio.timeout(RECENT_TIMEOUT_S):
            rows = await database.pool.query(_RECENT, [caller.conversation, caller.agent])
    except (Unavailable, TimeoutError):  # Selection must go on while Postgres is down.
        return []
    return [row["skill"] for row in rows]


def build_selection(available: Available, ranking: Ranking, criteria: Criteria, message: str) -> Selection:
    """Build the list. Core and temporary skills are always in it, and the others share the remaining room."""
    core = available.tools(available.table.core)
    always = dict.fromkeys(core, Tier.CORE) | dict.fromkeys(criteria.temporary, Tier.TEMPORARY)
    criteria = replace(criteria, groups=[*criteria.groups, *available.triggered(criteria.keywords, message)])
    candidates = _candidates(available, ranking, criteria, {tool.name for tool in core})
    chosen = _choose(available, candidates, criteria, list(always))
    last: dict[Tool, Tier] = {}
    if criteria.search and len(chosen) < len(candidates.ranked) and criteria.limit > len(always) + 1:
        last = {find_skills.TOOL: Tier.SEARCH}
        chosen = _choose(available, candidates, criteria, [*always, *last])
    wanted = {tool.name: tool for tool in chosen}
    in_order = islice((wanted[name] for name in candidates.ranked if name in wanted), len(wanted))
    tiers = always | {tool: chosen[tool] for tool in in_order} | last
    return Selection(list(tiers), ranking.ranker, {tool.name: tier for tool, tier in tiers.items()})


def _candidates(available: Available, ranking: Ranking, criteria: Criteria, core: Collection[str]) -> Candidates:
    names = available.table.names
    ranked, matches = [names[row] for row in ranking.rows], ranking.matches
    if core:
        matches -= len(set(core).intersection(ranked[:matches]))
        ranked = [name for name in ranked if name not in core]

    def choosable(skills: Sequence[str]) -> list[str]:
        return [name for name in skills if name not in core and available.row(name) is not None]

    return Candidates(
        ranked,
        matches,
        choosable(criteria.recent),
        available.members(criteria.groups, criteria.tags),
        lambda name: choosable(available.tool(name).definition.requires),
    )


def _choose(
    available: Available, candidates: Candidates, criteria: Criteria, taken: Sequence[Tool]
) -> dict[Tool, Tier]:
    tiers = fill(candidates, criteria.limit - len(taken))
    names = list(tiers)
    if criteria.max_tokens is not None:
        budget = criteria.max_tokens - sum(tokens_of(tool, criteria.format) for tool in taken)
        names = within_budget(names, lambda name: tokens_of(available.tool(name), criteria.format), budget)
    return {available.tool(name): tiers[name] for name in names}
