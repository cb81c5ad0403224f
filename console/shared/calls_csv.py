"""The call log as a CSV download, streamed a page at a time."""

import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Iterable
from uuid import UUID

from asgiref.sync import sync_to_async
from django.db import connection
from django.http import StreamingHttpResponse

from agents_app.call_log import calls
from agents_app.models import Call
from skills_app.core.values.jsontext import storable

COLUMNS = (
    *("at", "agent", "skill", "version", "status", "error_code", "duration_ms"),
    *("user", "conversation", "channel", "parent"),
)
PAYLOAD_COLUMNS = ("message", "raw_arguments", "arguments", "result", "error_message", "finding_note")
DECISION_COLUMNS = ("operator", "decided_by", "finding_by", "finding_happened", "late_status")

# The columns that are worked out from the row. Any other is copied.
_DERIVED: dict[str, Callable[[Call], object]] = {
    "duration_ms": lambda call: None if call.duration_ms is None else round(call.duration_ms, 1),
    "error_message": lambda call: call.error and call.error["message"],
    "finding_by": lambda call: call.finding and call.finding["by"],
    "finding_happened": lambda call: call.finding and call.finding["happened"],
    "finding_note": lambda call: call.finding and call.finding["note"],
    "late_status": lambda call: call.late_answer and call.late_answer["status"],
}

# Spreadsheets skip leading blanks, and Chinese editions take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
# Without a byte order mark, Excel reads the file in the system's code page.
_BOM = "\ufeff"


def download(filters: calls.CallFilter, sees_payloads: bool) -> StreamingHttpResponse:
    filters.check_readable(sees_payloads)
    columns = (*COLUMNS, *(PAYLOAD_COLUMNS if sees_payloads else ()), *DECISION_COLUMNS)
    headers = {"Content-Disposition": 'attachment; filename="calls.csv"'}
    return StreamingHttpResponse(_stream(filters, columns), content_type="text/csv; charset=utf-8", headers=headers)


async def _stream(filters: calls.CallFilter, columns: tuple[str, ...]) -> AsyncIterator[str]:
    """Asynchronous, because under ASGI Django reads a plain iterator to its end before sending any of it."""
    yield _BOM + _lines([("call_id", *columns)])
    after = None
    while True:
        text, after = await sync_to_async(_page)(filters, after, columns)
        yield text
        if after is None:
            return


def _page(filters: calls.CallFilter, after: UUID | None, columns: tuple[str, ...]) -> tuple[str, UUID | None]:
    try:
        found = calls.find(filters, after, limit=1000)
        return _lines(_row(call, columns) for call in found.calls), found.after
    finally:
        connection.close()  # Back to the pool, which a slow download must not drain.


def _row(call: Call, columns: tuple[str, ...]) -> list[object]:
    return [call.id, *(_DERIVED[name](call) if name in _DERIVED else getattr(call, name) for name in columns)]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    lines = io.StringIO()
    csv.writer(lines).writerows(map(_cell, row) for row in rows)
    return storable(lines.getvalue())


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
