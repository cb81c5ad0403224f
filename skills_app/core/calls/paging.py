"""Tells a model what was cut from a result, and gives it the rest, a page at a time."""

from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta, Struct

from skills_app.core.calls.clipping import within
from skills_app.core.calls.cursors import without_cursors
from skills_app.core.calls.cuts import Cut, Trail, cuts_in, drop_cursors, part_at, row_of, unit_of
from skills_app.core.values.jsontext import dumps

REMARK = "remark"
"""The `path` that reads the text which an MCP tool returned beside its structured result."""
MIN_PAGE_CHARS, MAX_PAGE_CHARS = 1000, 900_000
MAX_CUTS_NOTED = 5

DROPPED = "What leads to the system's own next page was left out, since that page would skip what was cut."
WITHHELD = f"{DROPPED} It comes with the last page of read_result."
_ONWARD = "`onward` leads to the system's own next page. Use it only once you have read every part that was cut."
OR_NARROW = "If you have no read_result tool, narrow the query or ask for fewer items."


class Whole(Struct):
    """A whole result, as it was before it was cut, with the limits that apply to each page of it."""

    value: Any
    max_results: int | None
    max_chars: int
    remark: str = ""
    headers: list[str] = []
    """Notes about the headers that lead to the downstream's next page. They are shown only with our last page."""
    cursor_labels: list[str] = []


class Page(TypedDict):
    call_id: str
    path: str
    offset: int
    next_offset: Annotated[int | None, Meta(description="Null on the last page.")]
    total: int
    unit: Annotated[str, Meta(description="What the offsets count: `items`, `characters` or `fields`.")]
    content: Any
    onward: NotRequired[
        Annotated[dict[str, Any], Meta(description="On the last page: the downstream's own cursors and headers.")]
    ]


def notes_on(cuts: Sequence[Cut], call_id: str | None) -> list[str]:
    """Notes that tell the model how much of each part is shown. `call_id` is None if the rest was not stored."""
    notes = [_note(cut.path, cut.shown, cut.total, cut.unit, call_id) for cut in cuts[:MAX_CUTS_NOTED]]
    if others := cuts[MAX_CUTS_NOTED:]:
        notes.append(f"Other parts were cut too: {len(others)} in all, from `{others[0].path}` to `{others[-1].path}`.")
    return notes


def note_on_remark(shown: int, total: int, call_id: str | None) -> str:
    return _note(REMARK, shown, total, "characters", call_id)


def _note(path: str, shown: int, total: int, unit: str, call_id: str | None) -> str:
    rest = dumps({"call_id": call_id, "path": path, "offset": shown})
    advice = f"For the rest, call read_result with {rest}." if call_id else "Narrow the query to see the rest."
    part = " of what it said" if path == REMARK else f" of `{path}`" if path else ""
    return f"Only the first {shown} of {total} {unit}{part} are shown. {advice}"


def page_of(whole: Whole, call_id: str, path: str, offset: int) -> tuple[Page, list[str]]:
    """A page of the part at this JSON Pointer, and notes for the model. Raises LookupError if there is no such part."""
    trail = () if path == REMARK else _trail_of(path, whole.value)
    part = whole.remark if path == REMARK else part_at(whole.value, trail)
    part = part if isinstance(part, str | list | dict) else dumps(part)
    offset, room = min(offset, len(part)), min(max(whole.max_chars, MIN_PAGE_CHARS), MAX_PAGE_CHARS)
    uncut, content = _slice(part, offset, whole.max_results, room)
    end, cuts = offset + len(content), cuts_in(uncut, content)
    withheld = drop_cursors(content, cuts, whole.cursor_labels)
    page: Page = {
        "call_id": call_id,
        "path": path,
        "offset": offset,
        "next_offset": end if end < len(part) else None,
        "total": len(part),
        "unit": unit_of(part),
        "content": content,
    }
    notes = notes_on([_in_whole(cut, trail, offset) for cut in cuts], call_id) + [WITHHELD] * withheld
    is_last = end == len(part) and path != REMARK and not any(row_of(cut.trail) == () for cut in cuts)
    if is_last and (onward := _onward(whole, row_of(trail))):
        page["onward"] = onward
        notes.append(_ONWARD)
    return page, notes


def _slice(part: Any, offset: int, max_results: int | None, room: int) -> tuple[Any, Any]:
    """The slice of `part` for one page, twice: as it is, and after cutting it to fit.

    No item or field is skipped, and the slice is empty only when `offset` is at the end.
    """
    if isinstance(part, str):
        shown = within(rest := part[offset : offset + room], None, room)
        shown = shown if shown is rest else shown[:-1] or rest[0]
        return shown, shown
    if isinstance(part, list):
        shown = within(items := part[offset : offset + room], max_results, room)
        return items[: len(shown)], shown
    fields = dict(islice(part.items(), offset, offset + room))
    fitted = within(fields, max_results, room)
    shown = {name: fitted[name] for name in takewhile(fitted.__contains__, fields)}
    shown = shown or {name: within(item, max_results, room) for name, item in islice(fields.items(), 1)}
    return {name: fields[name] for name in shown}, shown


def _in_whole(cut: Cut, trail: Trail, offset: int) -> Cut:
    first, *rest = cut.trail
    return cut._replace(trail=(*trail, first + offset if isinstance(first, int) else first, *rest))


def _onward(whole: Whole, row: Trail) -> dict[str, Any]:
    onward: dict[str, Any] = {"headers": whole.headers} if whole.headers and not row else {}
    if isinstance(fields := part_at(whole.value, row), dict):
        without_cursors(fields, whole.cursor_labels, onward)
    return onward


def _trail_of(path: str, value: Any) -> Trail:
    trail: list[str | int] = []
    for step in path.removeprefix("/").split("/") if path else ():
        if isinstance(value, dict):
            trail.append(step.replace("~1", "/").replace("~0", "~"))
        elif isinstance(value, list) and step.isdecimal() and len(step) < 10:
            trail.append(int(step))
        else:
            raise LookupError(step)
        value = part_at(value, (trail[-1],))
    return tuple(trail)
