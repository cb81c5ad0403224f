"""Masks the user's message for the log. One message often leads to several calls, and the row of each repeats it.

Suppose that "Pay with 6222021234" leads to `find_order`, then `pay`, then `send_receipt`. Only `pay` shows that the
number is sensitive. So that call masks the earlier row again, and leaves the number in a memo for the later one.
"""

import asyncio
import json
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.utils import timezone

from agents_app import background, database, memos
from agents_app.call_log.ids import first_id
from agents_app.call_log.writing.statements import CALLS
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.rows import MAX_MESSAGE_CHARS
from agents_app.pipeline.values import CheckedCall
from skills_app.core.errors import Unavailable
from skills_app.core.masking.echoes import MASK
from skills_app.core.masking.masker import Masker
from skills_app.core.values import jsontext
from skills_app.executors.base import Topic

# How far apart two calls may be, and still count as coming from one message. Calls that name neither a user nor a
# conversation may be anyone's, so they get less.
SAME_MESSAGE_S, SAME_ANONYMOUS_MESSAGE_S = 7 * 24 * 3600, 3600
MAX_EARLIER_CALLS = 1000
_RETRY_S = 1

_TEXT_COLUMNS = ("raw_arguments", "raw_result")
_JSON_COLUMNS = ("arguments", "result", "notes")
_OWN_OBJECT_COLUMNS = ("precheck", "confirmation", "error")
_READ_BY_PROGRAMS = ("verdict", "call_id", "confirm_by", "code")
_COLUMNS = (*_TEXT_COLUMNS, *_JSON_COLUMNS, *_OWN_OBJECT_COLUMNS)

# The caller's recent calls with this message, and their steps. `{index}` lets Postgres use a partial index.
_EARLIER = f"""
    WITH RECURSIVE earlier AS (
        SELECT id FROM (
            SELECT id, message FROM {CALLS}
            WHERE {{index}} agent = %s AND "user" = %s AND conversation = %s AND id >= %s
            ORDER BY id DESC LIMIT {MAX_EARLIER_CALLS}
        ) AS recent WHERE message = ANY(%s)
        UNION SELECT step.id FROM {CALLS} AS step JOIN earlier ON step.parent = earlier.id
    )
    SELECT id, message, {", ".join(_COLUMNS)} FROM {CALLS} JOIN earlier USING (id)
"""


async def for_log(calls: list[CheckedCall], message: str) -> str:
    """Mask the message of calls that came in one request. If they hide any of it, its other calls will too."""
    logged, request = message and masked(calls, message), calls[0].request
    if logged and logged != _as_logged(request.message, ()):
        hidden = _hidden_values(calls, request.message)
        if not await _hide_in_other_calls(request, hidden):
            background.calls.spawn(_keep_trying(request, hidden))
    return logged


def masked(calls: list[CheckedCall], message: str) -> str:
    if any(_has_unreadable_secrets(call) or message in call.masker.known.values for call in calls):
        return MASK
    for masker in _maskers(calls):
        message = masker.text(message)
    return message[:MAX_MESSAGE_CHARS]


def memo_key(request: CallRequest) -> str:
    """The log declines a new row while a memo has this key, until the call has masked its `hidden_earlier`."""
    return memos.key_of(_topic(request))


async def hidden_earlier(request: CallRequest) -> frozenset[str]:
    """The values that other calls with this message have hidden."""
    return frozenset().union(*await memos.read(_topic(request)) or ())


def _topic(request: CallRequest) -> Topic:
    caller = request.caller
    lifetime_s = SAME_MESSAGE_S if caller.user or caller.conversation else SAME_ANONYMOUS_MESSAGE_S
    return Topic(caller.agent, caller.user, ("message", caller.conversation, request.message), lifetime_s)


def _maskers(calls: list[CheckedCall]) -> Iterable[Masker]:
    """One for each skill is enough, since the calls of a batch already share their hidden values."""
    return {call.request.skill: call.masker for call in calls}.values()


def _has_unreadable_secrets(call: CheckedCall) -> bool:
    """If a skill has sensitive fields but its arguments cannot be parsed, any word of the message may be sensitive."""
    unreadable = call.arguments is None and bool(call.request.raw_arguments)
    return unreadable and bool(call.masker.paths or call.masker.known.values)


def _hidden_values(calls: list[CheckedCall], message: str) -> set[str]:
    hidden = {value for masker in _maskers(calls) for value in masker.knowing(message).known.values}
    return hidden | {message} if any(map(_has_unreadable_secrets, calls)) else hidden


def _as_logged(message: str, hidden: Iterable[str]) -> str:
    masker = Masker().also_hiding(hidden)
    return MASK if message in masker.known.values else masker.text(message)[:MAX_MESSAGE_CHARS]


async def _keep_trying(request: CallRequest, hidden: set[str]) -> None:
    while True:
        await asyncio.sleep(_RETRY_S)
        if await _hide_in_other_calls(request, hidden):
            return


async def _hide_in_other_calls(request: CallRequest, hidden: set[str]) -> bool:
    """False if Postgres could not be reached."""

    def add(known: list[list[str]] | None) -> list[list[str]]:
        """The memo lists the hidden values after each call that added some, so the last list has them all."""
        steps = known or [[]]
        return steps if hidden.issubset(steps[-1]) else [*steps, sorted(hidden.union(steps[-1]))]

    try:
        await _mask_earlier_calls(request, await memos.update(_topic(request), add))
    except Unavailable:
        return False
    return True


async def _mask_earlier_calls(request: CallRequest, steps: list[list[str]]) -> None:
    caller, masker = request.caller, Masker().also_hiding(steps[-1])
    *earlier_forms, message = (_as_logged(request.message, hidden) for hidden in steps)
    index = "conversation <> '' AND" if caller.conversation else "\"user\" <> '' AND" if caller.user else ""
    since = first_id(timezone.now() - timedelta(seconds=_topic(request).lifetime_s))
    whose = [caller.agent, caller.user, caller.conversation, since, earlier_forms]
    for row in await database.pool.query(_EARLIER.format(index=index), whose):
        remasked = {column: _remasked(masker, column, row[column]) for column in _COLUMNS if row[column]}
        # The message comes last, because a retry finds the row by it.
        for column, text in (remasked | {"message": row["message"] and message}).items():
            if text != row[column]:
                update = f"UPDATE {CALLS} SET {column} = %s WHERE id = %s AND {column} = %s"
                await database.pool.query(update, [text, row["id"], row[column]])


def _remasked(masker: Masker, column: str, text: str) -> str:
    if column in _TEXT_COLUMNS:
        return masker.text(text)
    value: Any = json.loads(text)
    if column in _JSON_COLUMNS:
        shown = masker.value(value)
    else:
        shown = {name: item if name in _READ_BY_PROGRAMS else masker.value(item) for name, item in value.items()}
    return text if shown == value else jsontext.dumps(shown)
