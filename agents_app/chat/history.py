"""Reads the messages since the user last wrote: how many turns the model has taken, and which calls it has made."""

import json
from collections.abc import Container, Iterable
from itertools import takewhile

from agents_app.chat import wording
from agents_app.chat.messages import text_of
from agents_app.pipeline import Answer
from skills_app.connections.llm import Message
from skills_app.core.calls.vocabulary import Status
from skills_app.core.values import jsontext

_DID_NOTHING = (Status.REJECTED, Status.NEEDS_INPUT, Status.FAILED)


def last_user_message(messages: list[Message]) -> str:
    return next((text_of(message) for message in reversed(messages) if _from_user(message)), "")


def turns_taken(messages: list[Message]) -> int:
    """The model's turns since the user last wrote. They are counted across requests, so hand-overs cannot loop."""
    return len(_calls_by_turn(messages))


def repeats_among(new: list[Message], messages: list[Message], no_effect: Container[str]) -> list[Message]:
    """The new calls that were already made since the user last wrote, unless `without_effect` has named them."""
    turns = enumerate(_calls_by_turn(messages), 1)
    made = {signature(call) for turn, calls in turns for call in calls if f"{turn}:{call.get('id')}" not in no_effect}
    return [call for call in new if signature(call) in made]


def without_effect(messages: list[Message], answers: Iterable[Answer]) -> set[str]:
    """Names the calls of the latest turn that did nothing. A name has the turn's number, as models reuse ids."""
    turn = turns_taken(messages)
    return {f"{turn}:{answer.id}" for answer in answers if did_nothing(answer)}


def did_nothing(answer: Answer) -> bool:
    """A workflow that failed has done something if one of its actions had already run."""
    return answer.status in _DID_NOTHING and not answer.acted


def signature(call: Message) -> str:
    """A text that is equal for calls of one skill with the same arguments, however those are spelled."""
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    return json.dumps([function.get("name"), jsontext.any_json_or_text(str(function.get("arguments")))], sort_keys=True)


def _calls_by_turn(messages: list[Message]) -> list[list[Message]]:
    since_user = takewhile(lambda message: not _from_user(message), reversed(messages))
    return [message["tool_calls"] for message in since_user if message.get("tool_calls")][::-1]


def _from_user(message: Message) -> bool:
    """The loop's own reminder has the user's role, but does not count."""
    return message["role"] == "user" and not text_of(message).startswith(wording.REMINDER.partition("{")[0])
