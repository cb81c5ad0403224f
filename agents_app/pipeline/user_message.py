"""The user's message as the log may hold it. One message often leads to several calls, and each row repeats it."""

from contextlib import suppress

from agents_app import database
from agents_app.call_log.writing.statements import CALLS
from agents_app.pipeline.rows import MAX_MESSAGE_CHARS
from agents_app.pipeline.values import CheckedCall
from skills_app.core.errors import Unavailable
from skills_app.core.masking.echoes import MASK
from skills_app.core.masking.masker import Masker
from skills_app.core.values import jsontext

_MASK_EARLIER = f"""
    UPDATE {CALLS} SET message = %s WHERE conversation <> '' AND conversation = %s AND agent = %s AND message = %s
"""


async def for_log(calls: list[CheckedCall], message: str) -> str:
    """Mask the message of calls that came in one request, and know each other's hidden values."""
    logged = message and _masked(calls, message)
    await _mask_in_earlier_calls(calls[0], logged)
    return logged


def _masked(calls: list[CheckedCall], message: str) -> str:
    if any(map(_hides_what_is_unreadable, calls)):
        return MASK
    for masker in {call.request.skill: call.masker for call in calls}.values():
        message = masker.text(message)
    return message[:MAX_MESSAGE_CHARS]


async def _mask_in_earlier_calls(call: CheckedCall, logged: str) -> None:
    """A call may be the first to show that a message is sensitive, after others in its conversation have logged it."""
    request, caller = call.request, call.request.caller
    if caller.conversation and logged != (earlier := Masker().text(request.message)[:MAX_MESSAGE_CHARS]):
        with suppress(Unavailable):
            texts = [logged, caller.conversation, caller.agent, earlier]
            await database.pool.query(_MASK_EARLIER, [jsontext.storable(text) for text in texts])


def _hides_what_is_unreadable(call: CheckedCall) -> bool:
    """Arguments that were cut off do not tell which words of the message are sensitive."""
    unreadable = call.arguments is None and bool(call.request.raw_arguments)
    return unreadable and bool(call.masker.paths or call.masker.known.values)
