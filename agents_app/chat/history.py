"""What the messages since the user last spoke tell the loop."""

import json
from collections.abc import Container, Iterable
from itertools import takewhile
from typing import Any

from agents_app.chat import wording
from agents_app.chat.completion import Message
from agents_app.chat.messages import text_of
from agents_app.pipeline import Answer
from skills_app.core.calls.vocabulary import Status
from skills_app.core.values import jsontext

_DID_NOTHING = (Status.REJECTED, Status.NEEDS_INPUT, Status.FAILED)


def last_user_message(messages: list[Message]) -> str:
    return next((text_of(message) for message in reversed(messages) if _from_user(message)), "")


def turns_taken(messages: list[Message]) -> int:
    """Counted across requests, so that calls handed back and forth cannot go on for ever either."""
    return sum(bool(message.get("tool_calls")) for message in _since_user(messages))


def just_made(messages: list[Message], no_effect: Container[str]) -> set[str]:
    """The signatures of the last turn's calls, except those whose ids are in `no_effect`."""
    calls: list[Message] = next(filter(None, (message.get("tool_calls") for message in _since_user(messages))), [])
    return {signature(call) for call in calls if str(call.get("id")) not in no_effect}


def without_effect(answers: Iterable[Answer]) -> set[str]:
    """The ids of the calls that certainly did nothing. A workflow may fail after one of its actions has run."""
    return {str(answer.id) for answer in answers if answer.status in _DID_NOTHING and not answer.acted}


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
