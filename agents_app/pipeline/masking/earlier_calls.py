"""Masks rows that are already in the log, once a later call has shown that a value in them is sensitive."""

from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import structs

from agents_app import database
from agents_app.call_log.ids import first_id
from agents_app.call_log.tables import CALLS
from agents_app.models.payloads import whole
from agents_app.pipeline.logged_calls.sealed import Sealed, unseal
from agents_app.pipeline.results import attachments
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.masking.masker import Masker
from skills_app.core.values import jsontext

MAX_EARLIER_CALLS = 1000

_RAW_COLUMNS = ("raw_arguments", "raw_result")
_TEXT_COLUMNS = (*_RAW_COLUMNS, "error_code")
_JSON_COLUMNS = ("arguments", "result", "notes")
_OWN_OBJECT_COLUMNS = ("precheck", "confirmation", "error")
_READ_BY_PROGRAMS = ("verdict", "call_id", "confirm_by")
_COLUMNS = (*_TEXT_COLUMNS, *_JSON_COLUMNS, *_OWN_OBJECT_COLUMNS)
_ANSWER_COLUMNS = ("result", "notes", "error")

# `{index}` lets Postgres use a partial index.
_WITH_MESSAGE = f"""
    SELECT id FROM (
        SELECT id, message FROM {CALLS}
        WHERE {{index}} agent = %s AND "user" = %s AND conversation = %s AND id >= %s
        ORDER BY id DESC LIMIT {MAX_EARLIER_CALLS}
    ) AS recent WHERE message = ANY(%s)
"""
# Selects the given calls, with their steps, rescues and retests.
_FAMILIES = f"""
    WITH RECURSIVE family AS (
        SELECT id, id AS root FROM unnest(%s::uuid[]) AS id
        UNION SELECT call.id, root FROM {CALLS} AS call JOIN family ON family.id IN (call.parent, call.attempt_of)
    )
    SELECT id, root, status, sealed, deadline IS NOT NULL AS waits, message,
        {", ".join(f"{whole(column)} AS {column}" if column in _RAW_COLUMNS else column for column in _COLUMNS)},
        status = 'running' OR open_until > now() AS under_way
    FROM {CALLS} JOIN family USING (id)
    WHERE id = ANY(ARRAY(SELECT id FROM family))  -- Without this, Postgres may read the whole log for the join.
"""
# A raw text that repeats its parsed column is stored as a reference to it. This writes the text out in full, so that
# either column can be changed without the other.
_MAKE_WHOLE = f"""
    UPDATE {CALLS} SET {", ".join(f"{column} = {whole(column)}, {column}_form = NULL" for column in _RAW_COLUMNS)}
    WHERE id = %s
"""
_RESEAL = f"UPDATE {CALLS} SET sealed = %s WHERE id = %s AND status = %s AND sealed IS NOT DISTINCT FROM %s"


async def with_message(caller: Caller, messages: list[str], since: datetime) -> list[UUID]:
    """The caller's recent calls that were logged with one of these messages."""
    index = "conversation <> '' AND" if caller.conversation else "\"user\" <> '' AND" if caller.user else ""
    whose = [caller.agent, caller.user, caller.conversation, first_id(since), messages]
    return [row["id"] for row in await database.pool.query(_WITH_MESSAGE.format(index=index), whose)]


async def mask_again(ids: list[UUID], masker: Masker, messages: dict[str, str]) -> list[UUID]:
    """Mask these calls' rows with the masker. `messages` maps each old message to its new form.

    Returns the calls to mask again in a moment, because a worker that does not know the values may still write to them.
    """
    unfinished = set()
    rows = await database.pool.query(_FAMILIES, [ids]) if ids else []
    if rows:
        await attachments.make_private([row["id"] for row in rows])
    for row in rows:
        masked = {column: _masked(masker, column, row[column]) for column in _COLUMNS if row[column]}
        # The message comes last, because a retry finds the row by it.
        masked["message"] = messages.get(row["message"]) or row["message"]
        changes = {column: text for column, text in masked.items() if text != row[column]}
        if sealed := _resealed(row, masker, changes):
            await database.pool.query(_RESEAL, [sealed.seal(), row["id"], row["status"], row["sealed"]])
        if changes.keys() & {*_RAW_COLUMNS, "arguments", "result"}:
            await database.pool.query(_MAKE_WHOLE, [row["id"]])
        for column, text in changes.items():
            update = f"UPDATE {CALLS} SET {column} = %s WHERE id = %s AND {column} = %s"
            await database.pool.query(update, [text, row["id"], row[column]])
        if row["under_way"] or (sealed and row["waits"]):
            unfinished.add(row["root"])
    return list(unfinished)


def _resealed(row: database.DictRow, masker: Masker, changes: dict[str, str]) -> Sealed | None:
    """Return the row's new `sealed` data, or None if that needs no change.

    A call that still waits must learn the new values, so that it masks them when it resumes. A call that has ended must
    keep its unmasked answer, since the agent may ask for it again.
    """
    sealed = unseal(row["sealed"])
    if sealed.waiting and not masker.known.values.issubset(sealed.waiting.hidden):
        hidden = sorted(masker.known.values.union(sealed.waiting.hidden))
        return structs.replace(sealed, waiting=structs.replace(sealed.waiting, hidden=hidden))
    if not row["sealed"] and any(column in changes for column in _ANSWER_COLUMNS):
        answer = {column: row[column] and jsontext.reread(row[column]) for column in _ANSWER_COLUMNS}
        return Sealed(answer | {"status": row["status"]})
    return None


def _masked(masker: Masker, column: str, text: str) -> str:
    if column in _TEXT_COLUMNS:
        return masker.text(text)
    value: Any = jsontext.reread(text)
    if column in _JSON_COLUMNS:
        shown = masker.value(value)
    else:
        shown = {name: item if name in _READ_BY_PROGRAMS else masker.value(item) for name, item in value.items()}
    return text if shown == value else jsontext.dumps(shown)
