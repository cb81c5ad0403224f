"""Combines two people's edits of the same thing, field by field and at any depth."""

from dataclasses import dataclass
from typing import Any, Final

ABSENT: Final[Any] = object()
"""Stands for a key that one side does not have."""


@dataclass(frozen=True)
class Clash:
    """A field that both people changed, to different values."""

    path: tuple[str, ...]
    mine: Any
    theirs: Any


@dataclass(frozen=True)
class Merged:
    value: Any
    """Both edits together. Where they clash, it holds mine."""
    clashes: list[Clash]


def merge(base: Any, mine: Any, theirs: Any) -> Merged:
    """Both edits started from `base`. Mappings are merged by key and sets by member. A list counts as one value."""
    clashes: list[Clash] = []
    return Merged(_merge(base, mine, theirs, (), clashes), clashes)


def _merge(base: Any, mine: Any, theirs: Any, path: tuple[str, ...], clashes: list[Clash]) -> Any:
    if same(mine, base):
        return theirs
    if same(theirs, base) or same(theirs, mine):
        return mine
    if isinstance(mine, set) and isinstance(theirs, set):
        before = base if isinstance(base, set) else set()
        return (theirs | (mine - before)) - (before - mine)
    if isinstance(mine, dict) and isinstance(theirs, dict):
        sides = (base if isinstance(base, dict) else {}, mine, theirs)
        merged = {}
        for key in mine | theirs:
            old, my_value, their_value = (side.get(key, ABSENT) for side in sides)
            merged[key] = _merge(old, my_value, their_value, (*path, key), clashes)
        return {key: value for key, value in merged.items() if value is not ABSENT}
    clashes.append(Clash(path, mine, theirs))
    return mine


def same(one: Any, other: Any) -> bool:
    """Like `==`, except that true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
