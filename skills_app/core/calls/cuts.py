"""Where a result was cut, found by comparing what is shown with the whole."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from skills_app.core.calls.cursors import without_cursors
from skills_app.core.values.jsontext import as_text

Trail = tuple[str | int, ...]
"""The names and indexes that lead to a part of a result."""


class Cut(NamedTuple):
    trail: Trail
    shown: int
    total: int
    unit: str

    @property
    def path(self) -> str:
        """The place of the cut, as a JSON Pointer."""
        return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in self.trail)


def cuts_in(whole: Any, shown: Any) -> list[Cut]:
    """Every place where `shown` holds less than `whole`, outermost first."""
    return sorted(_compare(whole, shown, ()), key=lambda cut: (len(row_of(cut.trail)), len(cut.trail)))


def _compare(whole: Any, shown: Any, trail: Trail) -> Iterator[Cut]:
    if shown is whole or shown == whole:
        return
    if isinstance(whole, list):
        count, steps = len(shown), list(range(len(shown)))
    elif isinstance(whole, dict):
        count, steps = next((index for index, name in enumerate(whole) if name not in shown), len(whole)), list(shown)
    else:
        whole, count, steps = as_text(whole), len(shown) - 1, []  # It ends in an ellipsis.
    if count < len(whole):
        yield Cut(trail, count, len(whole), unit_of(whole))
    for step in steps:
        yield from _compare(whole[step], shown[step], (*trail, step))


def unit_of(part: Any) -> str:
    return "items" if isinstance(part, list) else "fields" if isinstance(part, dict) else "characters"


def row_of(trail: Trail) -> Trail:
    """The trail of the list item that most closely encloses this part, or an empty trail if no list does.

    That is where to look for a cursor that belongs to the part.
    """
    return trail[: max((depth for depth, step in enumerate(trail, 1) if isinstance(step, int)), default=0)]


def part_at(value: Any, trail: Trail) -> Any:
    for step in trail:
        value = value[step]
    return value


def drop_cursors(shown: Any, cuts: Iterable[Cut], labels: Collection[str]) -> bool:
    """Remove the cursors that belong to the parts that were cut, and return whether there were any.

    It changes `shown` in place. That is safe, because cutting has already copied every object that contains a cut.
    """
    found: dict[str, Any] = {}
    for row in [part_at(shown, trail) for trail in {row_of(cut.trail) for cut in cuts}]:
        if isinstance(row, dict):
            kept = without_cursors(row, labels, found)
            row.clear()
            row.update(kept)
    return bool(found)
