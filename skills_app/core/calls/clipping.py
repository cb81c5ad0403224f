"""What the model sees of a result: chosen fields, readable names, and no more than fits."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

import regex
from msgspec import Struct

from skills_app.core.caches import cached_up_to, total_length
from skills_app.core.calls.cursors import cursor_labels
from skills_app.core.calls.cuts import Cut, cuts_in, drop_cursors
from skills_app.core.definition.fields import Definition
from skills_app.core.values import paths
from skills_app.core.values.jsontext import as_text, dumps

ELLIPSIS = "…"
_SMALLEST_CUT = len(dumps(ELLIPSIS))
# With fewer characters left than this, an item is left out instead of being cut: so small a part would mislead.
_SMALLEST_USEFUL_PART = 200
_LAST_GRAPHEME = regex.compile(r"\X\Z")


class Clipped(Struct):
    value: Any
    truncated: bool = False
    cuts: list[Cut] = []
    whole: Any = None
    """Set only if the result was cut: all of it, after `output_fields` and `output_labels` were applied."""
    had_cursors: bool = False


def clip(definition: Definition, value: Any) -> Clipped:
    if definition.output_fields:
        value = _select(value, _tree(tuple(definition.output_fields)))
    if definition.output_labels:
        value = _relabel(value, _tree(tuple(definition.output_labels)), definition.output_labels)
    shown = within(value, definition.max_results, definition.max_chars)
    if shown is value:
        return Clipped(value)
    cuts = cuts_in(value, shown)
    return Clipped(shown, True, cuts, value, drop_cursors(shown, cuts, cursor_labels(definition.output_labels)))


def within(value: Any, max_results: int | None, max_chars: int) -> Any:
    """The value itself if it is within the limits, or else a copy that is."""
    if max_results:
        lengths: list[int] = []
        shortened = _shorten(value, max_results, lengths)
        value = shortened if lengths else value
    return _fit(value, max_chars) if _size(value) > max_chars else value


@dataclass(slots=True)
class _Branch:
    """A node in a tree of field paths such as `order.id`. `path` is set on the node where a path ends."""

    path: str | None = None
    children: dict[str, "_Branch"] = field(default_factory=dict)


@cached_up_to(500_000, total_length)
def _tree(written: tuple[str, ...]) -> _Branch:
    root = _Branch()
    for path in written:
        # A name may hold a dot itself, as `@odata.count` does.
        for steps in (paths.split(path), (path,)):
            branch = root
            for step in steps:
                branch = branch.children.setdefault(step, _Branch())
            branch.path = path
    return root


def _select(value: Any, branch: _Branch) -> Any:
    if branch.path is not None:
        return value
    if isinstance(value, list):
        return [_select(item, branch) for item in value]
    if isinstance(value, dict):
        return {name: _select(value[name], child) for name, child in branch.children.items() if name in value}
    return value


def _relabel(value: Any, branch: _Branch, labels: dict[str, str]) -> Any:
    if isinstance(value, list) and branch.children:
        return [_relabel(item, branch, labels) for item in value]
    if not isinstance(value, dict) or not branch.children:
        return value
    relabelled = {}
    for name, item in value.items():
        child = branch.children.get(name)
        label = labels[child.path] if child and child.path else name
        # Keep the old name if the label is already the name of another field.
        relabelled[name if label in value else label] = _relabel(item, child, labels) if child else item
    return relabelled


def _shorten(value: Any, limit: int, lengths: list[int]) -> Any:
    if isinstance(value, dict):
        return {name: _shorten(item, limit, lengths) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) > limit:
        lengths.append(len(value))
    return [_shorten(item, limit, lengths) for item in value[:limit]]


def _size(value: Any) -> int:
    return len(dumps(value))


def _fit(value: Any, room: int) -> Any:
    """Cut an oversized value until its JSON has at most `room` characters."""
    if isinstance(value, list):
        return _fit_list(value, room)
    if isinstance(value, dict):
        return _fit_object(value, room)
    return _fit_text(as_text(value), room)


def _fit_text(text: str, room: int) -> str:
    # JSON escapes make some characters longer than others, so find the longest start that fits by bisection.
    ends = range(1, min(len(text), room))
    end = bisect_right(ends, room - len(ELLIPSIS), key=lambda end: _size(text[:end]))
    start = max(0, end - 64)
    split = _LAST_GRAPHEME.search(text[start : end + 1])
    return text[: start + split.start() if split else end] + ELLIPSIS


def _fit_list(items: list[Any], room: int) -> list[Any]:
    """Keep whole items from the front. The next item is shown in part only if the list would be mostly empty."""
    kept: list[Any] = []
    left = room - len("[]")
    for item in items:
        if (size := _size(item)) > left:
            if left >= (max(_SMALLEST_USEFUL_PART, room // 2) if kept else _SMALLEST_CUT):
                kept.append(_fit(item, left))
            break
        kept.append(item)
        left -= size + len(",")
    return kept


def _fit_object(fields: dict[str, Any], room: int) -> dict[str, Any]:
    """Short fields are kept whole, even if they come last. The long ones share the room that is left."""
    sizes: dict[str, int] = {}
    left = reserve = room - len("{}") + len(",")
    for name, item in fields.items():
        size, overhead = _size(item), _size(name) + len(":,")
        least = overhead + min(size, _SMALLEST_USEFUL_PART if sizes else _SMALLEST_CUT)
        if least > reserve:
            if sizes and overhead + _SMALLEST_CUT > reserve:
                break
            continue
        sizes[name], reserve, left = size, reserve - least, left - overhead
    fitted = {}
    for done, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = left // (len(sizes) - done)
        fitted[name] = fields[name] if sizes[name] <= share else _fit(fields[name], share)
        left -= _size(fitted[name])
    return {name: fitted[name] for name in sizes}
