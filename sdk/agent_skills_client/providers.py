"""A model's calls as each provider's library gives them, and the messages that answer them."""

import json
from collections.abc import Iterable
from typing import Any

from agent_skills_client.steps import to_json
from agent_skills_client.values import Call

CALL_TYPES = ("function", "function_call", "tool_use", "tool_call", "custom")


def calls_among(items: Iterable[Any]) -> list[dict[str, Any]]:
    """A reply also holds text, reasoning and the provider's own tools, which take no answer."""
    return [item for item in json.loads(to_json(list(items))) if _is_call(item)]


def rewrite(messages: list[Any], position: int, call: Call) -> None:
    """Put a call's final outcome in the messages, which are in the format of the provider that made the calls."""
    match messages[0]:
        case {"type": "function_call_output"}:
            messages[position]["output"] = call.content()
        case {"content": list(blocks)}:
            blocks[position] |= {"content": call.content(), "is_error": not call.ok}
        case {"parts": list(parts)}:
            parts[position]["functionResponse"]["response"] = {"output" if call.ok else "error": call.content()}
        case _:
            messages[position]["content"] = call.content()


def _is_call(item: Any) -> bool:
    match item:
        case {"function": {}} | {"functionCall": {}} | {"function_call": {}}:
            return True
        case {"type": str(kind)}:
            return kind in CALL_TYPES
        case dict():
            return "name" in item
    raise TypeError("Pass a list of the model's calls, such as reply.tool_calls.")
