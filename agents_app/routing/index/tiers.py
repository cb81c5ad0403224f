"""Which skills get the places in a list, once they are ranked."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

MOST_CORE = 10  # Past this, core skills crowd out the matches, and the console warns.


class Tier(StrEnum):
    """The reason that a skill is in a list."""

    CORE = "core"
    TEMPORARY = "temporary"
    RECENT = "recent"
    GROUP = "group"
    MATCH = "match"
    PREREQUISITE = "prerequisite"
    ROOM = "room"  # Offered only because every skill fits.
    SEARCH = "search"  # The find_skills tool.


@dataclass(frozen=True)
class Candidates:
    """The names of the skills that compete for a place. Core and temporary skills do not have to."""

    ranked: Sequence[str]  # All of them, best first.
    matches: int  # How many of `ranked` have anything in common with the message.
    recent: Sequence[str] = ()  # Just used in the conversation, the latest first.
    pulled: Collection[str] = ()  # The skills whose group or tag was triggered or asked for.
    requires: Callable[[str], Iterable[str]] = lambda name: ()


def fill(candidates: Candidates, room: int) -> dict[str, Tier]:
    """Choose at most `room` skills, in order of priority."""
    chosen: dict[str, Tier] = {}
    for name, tier in _by_priority(candidates, room):
        if len(chosen) >= room:
            break
        chosen.setdefault(name, tier)
        # Add its prerequisites too, or the precheck would tell the model to call a skill that it was not offered.
        for needed in candidates.requires(name):
            if len(chosen) < room:
                chosen.setdefault(needed, Tier.PREREQUISITE)
    return chosen


def _by_priority(candidates: Candidates, room: int) -> Iterator[tuple[str, Tier]]:
    """The candidates in the order in which they get a place. A name may come more than once.

    The best matches go first for a few places, so that recent skills or a large group cannot take them all.
    """
    ranked, recent = candidates.ranked, candidates.recent[: max(room, 0) // 2]
    pulled = [name for name in ranked if name in candidates.pulled] if candidates.pulled else []
    crowded = len({*pulled, *recent}) > room
    reserved = max(1, room // 4) if crowded else int(len({*pulled, *recent, *ranked[:1]}) <= room)
    for name in ranked[: min(reserved, candidates.matches)]:
        yield name, Tier.GROUP if name in candidates.pulled else Tier.MATCH
    yield from ((name, Tier.RECENT) for name in recent)
    yield from ((name, Tier.GROUP) for name in pulled)
    yield from ((name, Tier.MATCH) for name in islice(ranked, candidates.matches))
    yield from ((name, Tier.RECENT) for name in candidates.recent)
    if len(ranked) <= room:
        yield from ((name, Tier.ROOM) for name in ranked)


def within_budget(names: Iterable[str], cost: Callable[[str], int], budget: int) -> list[str]:
    """The names that fit the budget, taken in order. One that does not fit is skipped, and the next is tried."""
    kept = []
    for name in names:
        if (tokens := cost(name)) <= budget:
            budget -= tokens
            kept.append(name)
    return kept
