"""Masks the user's message for the log. One message often leads to several calls, and the row of each repeats it.

Suppose that "Pay with 6222021234" leads to `find_order`, then `pay`, then `send_receipt`. Only `pay` shows that the
number is sensitive. So that call masks the earlier row again, and leaves the number in a memo for the later one.
"""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from uuid import UUID

from django.utils import timezone

from agents_app import background, memos
from agents_app.pipeline.masking import earlier_calls
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.rows import MAX_MESSAGE_CHARS
from agents_app.pipeline.values import CheckedCall
from skills_app.core import budget
from skills_app.core.errors import Unavailable
from skills_app.core.masking.echoes import MASK
from skills_app.core.masking.masker import Masker
from skills_app.executors.base import Topic
from skills_app.offload import threads

# How far apart two calls may be, and still count as coming from one message. Calls that name neither a user nor a
# conversation may be anyone's, so they get a shorter time.
SAME_MESSAGE_S, SAME_ANONYMOUS_MESSAGE_S = 7 * 24 * 3600, 3600
# Two messages count as the same if they agree for this long. The log shows only their beginning anyway, and hashing
# megabytes would hold up the event loop.
_COMPARED_CHARS = 10 * MAX_MESSAGE_CHARS
_RETRY_S = 1


async def for_log(calls: list[CheckedCall], message: str) -> str:
    """Mask the message of one request's calls. What they hide is also hidden in other calls with the same message."""
    if not message:
        return ""
    request = calls[0].request
    logged, hidden = await threads.within(
        calls[0].budget, request.caller.agent, request.message, _mask_and_collect, calls, message
    )
    if hidden is not None and not await _hide_in_other_calls(request, hidden):
        background.calls.spawn(_keep_trying(request, hidden))
    return logged


async def masked(call: CheckedCall) -> str:
    return await threads.within(call.budget, call.request.caller.agent, None, _masked, [call], call.request.message)


def _mask_and_collect(calls: list[CheckedCall], message: str) -> tuple[str, set[str] | None]:
    """Return the masked message, and the values that these calls hide. Those are None if none is in the message."""
    logged, whole = _masked(calls, message), calls[0].request.message
    return logged, _hidden_values(calls, whole) if logged and logged != _as_logged(whole, ()) else None


def _masked(calls: list[CheckedCall], message: str) -> str:
    if any(_has_unreadable_secrets(call) or message in call.masker.known.values for call in calls):
        return MASK
    try:
        for masker in _distinct_maskers(calls, message):
            message = masker.text(message)
    except budget.OverBudget:
        return MASK
    return message[:MAX_MESSAGE_CHARS]


def memo_key(request: CallRequest) -> str:
    """Return the key of the memo that other calls with this message leave when they hide part of it.

    If that memo exists, the log declines the new row. The call then masks `hidden_earlier`, and offers the row again.
    """
    return _key_of(_topic(request))


_key_of = lru_cache(maxsize=1)(memos.key_of)  # The calls of a batch have one message, which may be long.


async def hidden_earlier(request: CallRequest) -> frozenset[str]:
    """The values that other calls with this message have hidden."""
    return frozenset().union(*await memos.read(_topic(request)) or ())


def _topic(request: CallRequest) -> Topic:
    caller = request.caller
    lifetime_s = SAME_MESSAGE_S if caller.user or caller.conversation else SAME_ANONYMOUS_MESSAGE_S
    about = "message", caller.conversation, request.message[:_COMPARED_CHARS]
    return Topic(caller.agent, caller.user, about, lifetime_s)


def _distinct_maskers(calls: list[CheckedCall], message: str) -> Iterator[Masker]:
    """Yield one masker for each set of paths and secrets, and charge its pass over the message to the budget.

    Maskers differ in nothing else, since the calls of a batch already share their hidden values.
    """
    for masker in {(id(call.masker.paths), call.masker.secrets): call.masker for call in calls}.values():
        budget.spend(budget.work_for(message))
        yield masker


def _has_unreadable_secrets(call: CheckedCall) -> bool:
    """If a skill has sensitive fields but its arguments cannot be parsed, any word of the message may be sensitive."""
    unreadable = call.arguments is None and bool(call.request.raw_arguments)
    return unreadable and bool(call.masker.paths or call.masker.known.values)


def _hidden_values(calls: list[CheckedCall], message: str) -> set[str]:
    try:
        hidden = {
            value for masker in _distinct_maskers(calls, message) for value in masker.knowing(message).known.values
        }
    except budget.OverBudget:
        return {message}.union(calls[0].masker.known.values)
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
    """Note the values for later calls, and mask them in earlier ones. Returns False if Postgres cannot be reached."""

    def add(known: list[list[str]] | None) -> list[list[str]]:
        """The memo gains a list whenever a call adds values. Each list holds all the values that were known by then."""
        steps = known or [[]]
        return steps if hidden.issubset(steps[-1]) else [*steps, sorted(hidden.union(steps[-1]))]

    try:
        steps = await memos.update(_topic(request), add)
        *earlier_forms, message = await threads.in_thread(
            request.caller.agent, lambda: [_as_logged(request.message, hidden) for hidden in steps]
        )
        masker, messages = Masker().also_hiding(steps[-1]), dict.fromkeys(earlier_forms, message)
        since = timezone.now() - timedelta(seconds=_topic(request).lifetime_s)
        earlier = await earlier_calls.with_message(request.caller, earlier_forms, since)
        if unfinished := await earlier_calls.mask_again(earlier, masker, messages):
            background.calls.spawn(_mask_until_finished(unfinished, masker, messages))
    except Unavailable:
        return False
    return True


async def _mask_until_finished(ids: list[UUID], masker: Masker, messages: dict[str, str]) -> None:
    while ids:
        await asyncio.sleep(_RETRY_S)
        with suppress(Unavailable):
            ids = await earlier_calls.mask_again(ids, masker, messages)
