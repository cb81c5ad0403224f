"""Reads a model's calls in any provider's format, and writes the messages that answer them in the same format."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from agents_app.pipeline import Answer
from console.runtime.callers import MAX_ID_CHARS
from skills_app.core.calls.vocabulary import Status


class ToolCall(NamedTuple):
    provider: Literal["openai", "responses", "anthropic", "gemini"]
    call: tuple[str, Any, str | None]
    """The skill, the arguments and the id."""


def read(items: Sequence[Any]) -> list[ToolCall]:
    """The calls in a reply. Text, reasoning and the tools that the provider ran itself are skipped."""
    return [_read(item) for item in items if _is_call(item)]


def _is_call(item: Any) -> bool:
    match item:
        case {"function": dict()} | {"functionCall": dict()} | {"function_call": dict()}:
            return True
        case {"type": str(kind)}:
            return kind in ("function", "function_call", "tool_use", "tool_call", "custom")
        case dict() if item:  # Gemini's text and reasoning parts have neither a name nor an id.
            return "name" in item or "id" in item
    return True


def _read(item: Any) -> ToolCall:
    """An item that cannot be read gets an empty skill name, so that it is rejected while the others still run."""
    match item:
        case {"function": dict(function)}:
            return ToolCall("openai", _call(function, "arguments", item.get("id")))
        case {"type": "function_call"}:
            return ToolCall("responses", _call(item, "arguments", item.get("call_id")))
        case {"type": "tool_use"}:
            return ToolCall("anthropic", _call(item, "input", item.get("id")))
        case {"functionCall": dict(function)} | {"function_call": dict(function)}:
            return ToolCall("gemini", _call(function, "args", function.get("id")))
        case dict():
            return ToolCall("openai", _call(item, "args" if "args" in item else "arguments", item.get("id")))
    return ToolCall("openai", ("", item, None))


def messages(calls: Sequence[ToolCall], answers: Sequence[Answer]) -> list[dict[str, Any]]:
    match next((each.provider for each in calls if each.call[0]), "openai"):
        case "responses":
            return [{"type": "function_call_output", "call_id": each.id, "output": each.content()} for each in answers]
        case "anthropic":
            return [{"role": "user", "content": [_tool_result(answer) for answer in answers]}]
        case "gemini":
            return [{"role": "user", "parts": [_function_response(answer) for answer in answers]}]
    return [answer.tool_message() for answer in answers]


def _call(function: dict[str, Any], arguments: str, id: Any) -> tuple[str, Any, str | None]:
    return str(function.get("name") or ""), function.get(arguments), None if id is None else str(id)[:MAX_ID_CHARS]


def _tool_result(answer: Answer) -> dict[str, Any]:
    failed = answer.status is not Status.OK
    return {"type": "tool_result", "tool_use_id": answer.id, "content": answer.content(), "is_error": failed}


def _function_response(answer: Answer) -> dict[str, Any]:
    response = {"name": answer.skill, "response": {"error" if answer.error else "output": answer.content()}}
    return {"functionResponse": response | ({"id": answer.id} if answer.id else {})}
