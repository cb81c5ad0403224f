"""The records that are written about a call. Each goes to Postgres as a JSON array, with its fields in this order."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from msgspec import Struct, json, structs

from skills_app.core.values import jsontext, pieces


class State(Struct, array_like=True, gc=False):
    """Written at each change of status. Most fields are the columns of `Call`, with JSON as text."""

    id: str
    status: str
    wait_s: float | None = None
    """How long the call may stay in its status, or None when it has ended."""
    error_code: str = ""
    error: str | None = None
    fault: bool = False
    raw_result: str | None = None
    raw_result_form: int | None = None
    result: str | None = None
    truncated: bool = False
    notes: str | None = None
    duration_ms: float | None = None
    open_s: float | None = None
    """How much longer the request of an unknown action stays open."""
    confirmation: str | None = None
    """None keeps the confirmation that the row already has."""
    sealed: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None


class Opening(State, kw_only=True):
    """Written once, when the call's row is inserted: its first state, and the facts that never change."""

    at: float
    seen: int | None
    """The snapshot's revision. The row is refused if the store has changed since. None skips that check."""
    guarded: bool
    """Whether to refuse the call if the same skill has just failed repeatedly in its conversation."""
    memo: str | None = None
    """The row is refused if a memo has this key, because other calls have masked parts of the same message."""
    agent: str
    skill: str
    version: int | None
    arm: str
    is_action: bool
    channel: str
    operator: str
    user: str
    verified: bool
    conversation: str
    message: str
    tool_call_id: str | None
    parent: str | None
    step: int | None
    attempt_of: str | None
    trace_id: str | None
    context_keys: str | None
    raw_arguments: str
    raw_arguments_form: int | None
    arguments: str | None
    precheck: str | None
    key: str | None
    fingerprint: str | None
    likeness: str | None


_IDS = ("id", "parent", "attempt_of", "trace_id", "key", "fingerprint")
_TYPES: dict[Any, str] = {str: "text", int: "bigint", float: "float8", bool: "bool"}
_TYPES |= {kind | None: name for kind, name in _TYPES.items()}
_encoder = json.Encoder()


def as_table(record: type[State], parameter: str) -> str:
    """SQL for the rows that `as_json` put in this parameter."""
    columns = (
        f'(item->>{n})::{"uuid" if field.name in _IDS else _TYPES[field.type]} AS "{field.name}"'
        for n, field in enumerate(structs.fields(record))
    )
    return f"(SELECT {', '.join(columns)} FROM unnest(string_to_array({parameter}, chr(10))::jsonb[]) AS item)"


def as_json(records: Collection[State]) -> bytes:
    """One line for each record. A single JSON array could exceed jsonb's limit of 256 MB."""
    # jsonb refuses NUL and lone surrogates even as escapes, so the rare record that has one is made storable first.
    with suppress(UnicodeEncodeError):
        if b"\\u0000" not in (lines := _encoder.encode_lines(records)):
            return lines[:-1]
    return _encoder.encode_lines(map(_storable, records))[:-1]


def as_json_in_pieces(records: Collection[State]) -> bytes:
    """Like `as_json`, for large records in a thread. It works in pieces, so the event loop can run in between."""
    return b"\n".join([jsontext.encode_in_pieces(_storable(record)) for record in records])


def chars_in(records: Collection[State]) -> int:
    return sum(len(value) for record in records for value in structs.astuple(record) if isinstance(value, str))


def _storable(record: State) -> list[Any]:
    return [
        "".join(map(jsontext.storable, pieces.cut(value))) if isinstance(value, str) else value
        for value in structs.astuple(record)
    ]
