"""What the messages since the user last spoke tell the loop."""

import json
from itertools import takewhile
from typing import Any

from agents_app.conversation import wording
from agents_app.conversation.chat import text_of
from agents_app.conversation.completion import Message
from agents_app.pipeline.outcomes import ALREADY_DONE
from skills_app.core import jsontext
from skills_app.core.call import Status

_DID_NOTHING = (Status.REJECTED, Status.NEEDS_INPUT, Status.FAILED)


def last_user_message(messages: list[Message]) -> str:
    return next((text_of(message) for message in reversed(messages) if _from_user(message)), "")


def turns_taken(messages: list[Message]) -> int:
    """Counted across requests, so that calls handed back and forth cannot go on for ever either."""
    return sum(bool(message.get("tool_calls")) for message in _since_user(messages))


def just_made(messages: list[Message]) -> set[str]:
    """The signatures of the last turn's calls, except those that certainly had no effect."""
    results: dict[str, str] = {}
    for message in _since_user(messages):
        if calls := message.get("tool_calls"):
            return {signature(call) for call in calls if not _did_nothing(results.get(str(call.get("id")), ""))}
        results[str(message.get("tool_call_id"))] = text_of(message)
    return set()


def signature(call: Message) -> str:
    """Equal for calls of one skill with the same arguments, however they are spelled."""
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    return json.dumps([function.get("name"), parsed(str(function.get("arguments")))], sort_keys=True)


def parsed(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except ValueError:
        return text


def _since_user(messages: list[Message]) -> list[Message]:
    """Newest first."""
    return list(takewhile(lambda message: not _from_user(message), reversed(messages)))


def _from_user(message: Message) -> bool:
    return message["role"] == "user" and not text_of(message).startswith(wording.NUDGE.partition("{")[0])


def _did_nothing(content: str) -> bool:
    outcome = parsed(content)
    if not isinstance(outcome, dict) or outcome.get("status") not in _DID_NOTHING or "error" not in outcome:
        return False
    return ALREADY_DONE not in str(outcome["error"])  # A workflow may fail after one of its actions has run.
