"""The call log as a CSV download, streamed a page at a time."""

from __future__ import annotations

import asyncio
import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TYPE_CHECKING

from django.http import StreamingHttpResponse

from agents_app import database
from agents_app.call_log.search import CallFilter
from agents_app.call_log.selectors import export_columns, find_calls
from skills_app.accounts.actor import Actor
from skills_app.core.values.jsontext import storable

if TYPE_CHECKING:
    from agents_app.models import Call

# The columns that are worked out from the row. Any other is copied.
_DERIVED: dict[str, Callable[[Call], object]] = {
    "duration_ms": lambda call: None if call.duration_ms is None else round(call.duration_ms, 1),
    "error_message": lambda call: call.error and call.error.get("message"),
    "finding_by": lambda call: call.finding and call.finding["by"],
    "finding_happened": lambda call: call.finding and call.finding["happened"],
    "finding_note": lambda call: call.finding and call.finding["note"],
    "trace_id": lambda call: call.trace_id and call.trace_id.hex,
    "late_status": lambda call: call.late_answer and call.late_answer["status"],
}

# Matches text that a spreadsheet would run as a formula. Spreadsheets skip leading spaces, and Chinese ones accept
# full-width signs.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
# Without a byte order mark, Excel reads the file in the system's code page.
_BOM = "\ufeff"
# A download keeps one page in memory until the client has read it. To limit that memory, the number of rows in a page
# is adjusted so that a page has about this many characters.
_PAGE_CHARS = 250_000
_FIRST_ROWS, _MAX_ROWS = 20, 1000
# Building a page keeps Python busy, so a worker builds one at a time, however many downloads there are.
_building = asyncio.Lock()


def download(actor: Actor, filters: CallFilter) -> StreamingHttpResponse:
    columns = export_columns(actor, filters)
    headers = {"Content-Disposition": 'attachment; filename="calls.csv"'}
    return StreamingHttpResponse(
        _stream(actor, filters, columns), content_type="text/csv; charset=utf-8", headers=headers
    )


async def _stream(actor: Actor, filters: CallFilter, columns: tuple[str, ...]) -> AsyncIterator[str]:
    """Asynchronous, because under ASGI Django reads a plain iterator to its end before sending any of it."""
    yield _BOM + _lines([("call_id", *columns)])
    after, rows = "", _FIRST_ROWS
    while True:
        # `in_thread` gives its database connection back after each page, so a slow download holds none.
        async with _building:
            text, after = await database.in_thread(_page, actor, filters, after, rows, columns)
        rows = max(1, min(rows * _PAGE_CHARS // (len(text) + 1), 4 * rows, _MAX_ROWS))
        yield text
        if not after:
            return


def _page(actor: Actor, filters: CallFilter, after: str, rows: int, columns: tuple[str, ...]) -> tuple[str, str]:
    """The lines of one page, and the next page's cursor, which is empty after the last."""
    page = find_calls(actor, filters, after, limit=rows)
    return _lines(_row(call, columns) for call in page.calls), str(page.after or "")


def _row(call: Call, columns: tuple[str, ...]) -> list[object]:
    return [call.id, *(_DERIVED[name](call) if name in _DERIVED else getattr(call, name) for name in columns)]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    lines = io.StringIO()
    csv.writer(lines).writerows(map(_cell, row) for row in rows)
    return storable(lines.getvalue())


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
