"""A model's reply, in one form for every provider."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from skills_app.core.values import jsontext

Message = dict[str, Any]
OnDelta = Callable[[Message], Awaitable[None]]

NATIVE = "native"
"""The key under which a message keeps its thinking and signatures as the provider sent them, by API.

They are sent back to that provider, and to nobody else.
"""


@dataclass(frozen=True)
class Completion:
    message: Message
    """Ready to append to the next request. `content` is text, and any readable thinking is in `reasoning_content`."""
    finish_reason: str
    usage: dict[str, Any]

    @property
    def answer(self) -> str:
        """The text, without the thinking that some models write before it."""
        return str(self.message["content"]).rpartition("</think>")[2].strip()


def without_native(message: Message) -> Message:
    return {field: value for field, value in message.items() if field != NATIVE}


def assistant_message(texts: dict[str, str], calls: list[Message], native: Message) -> Message:
    message: Message = {"role": "assistant", "content": ""} | {field: text for field, text in texts.items() if text}
    taken: set[str] = set()
    if calls:
        message["tool_calls"] = [_tool_call(call, taken) for call in calls]
    return message | {NATIVE: native}


def _tool_call(call: Message, taken: set[str]) -> Message:
    """Gives the call a unique id, since results are matched by id and some servers leave it out or repeat it."""
    given = str(call.get("id") or "")
    unique = given if given and given not in taken else f"call_{secrets.token_hex(12)}"
    taken.add(unique)
    function = call["function"]
    function = function | {"name": str(function.get("name") or ""), "arguments": arguments_text(function)}
    rest = {field: value for field, value in call.items() if field != "index"}
    return rest | {"id": unique, "type": "function", "function": function}


def arguments_text(function: Message) -> str:
    """Some servers send the arguments as an object."""
    return "" if function.get("arguments") is None else jsontext.as_text(function["arguments"])


def raise_reported(answer: Message) -> None:
    """Gateways report some errors with HTTP 200, and any server does once its stream has begun."""
    if error := answer.get("error"):
        raise ValueError(jsontext.as_text(error.get("message") or error if isinstance(error, dict) else error))
