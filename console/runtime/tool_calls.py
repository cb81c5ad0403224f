"""Reads a model's calls in any provider's format, and writes the messages that answer them in the same format."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from agents_app.pipeline import Answer
from agents_app.pipeline.batches import MAX_CALLS
from agents_app.pipeline.request import Image
from console.runtime.callers import MAX_ID_CHARS
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import TooLarge
from skills_app.core.text import Text

MAX_ITEMS = 1000


class ToolCall(NamedTuple):
    provider: Literal["openai", "responses", "anthropic", "gemini"]
    call: tuple[str, Any, str | None]
    """The skill, the arguments and the id."""


def read(items: Sequence[Any]) -> list[ToolCall]:
    """The calls in a reply. Text, reasoning and the tools that the provider ran itself are skipped."""
    if len(items) > MAX_ITEMS:
        message = Text("A batch holds at most {calls} calls among {limit} items.", calls=MAX_CALLS, limit=MAX_ITEMS)
        raise TooLarge(message)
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


def messages(calls: Sequence[ToolCall], answers: Sequence[Answer], with_images: bool = True) -> list[dict[str, Any]]:
    """The messages that give the model its results, in the format of the provider that made the calls.

    OpenAI's Chat Completions allows no image in a tool's message. A file that is not shown is named in the text.
    """
    provider = next((each.provider for each in calls if each.call[0]), "openai")
    if provider == "openai":
        return [answer.tool_message() for answer in answers]
    written = [_WRITERS[provider](answer, answer.images() if with_images else []) for answer in answers]
    if provider == "responses":
        return written
    return [{"role": "user", "content" if provider == "anthropic" else "parts": written}]


def _call(function: dict[str, Any], arguments: str, id: Any) -> tuple[str, Any, str | None]:
    return str(function.get("name") or ""), function.get(arguments), None if id is None else str(id)[:MAX_ID_CHARS]


def _text_beside(answer: Answer, images: list[Image]) -> str:
    return answer.content([image.number for image in images])


def _function_call_output(answer: Answer, images: list[Image]) -> dict[str, Any]:
    text, parts = _text_beside(answer, images), [{"type": "input_image", "image_url": image.url} for image in images]
    output = [{"type": "input_text", "text": text}, *parts] if parts else text
    return {"type": "function_call_output", "call_id": answer.id, "output": output}


def _tool_result(answer: Answer, images: list[Image]) -> dict[str, Any]:
    text, failed = _text_beside(answer, images), answer.status is not Status.OK
    # Anthropic refuses a text block that is blank, and anything but text in an error.
    if failed or not images:
        return {"type": "tool_result", "tool_use_id": answer.id, "content": answer.content(), "is_error": failed}
    sources = [{"type": "base64", "media_type": image.type, "data": image.data} for image in images]
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text}] if text.strip() else []
    blocks += [{"type": "image", "source": source} for source in sources]
    return {"type": "tool_result", "tool_use_id": answer.id, "content": blocks, "is_error": False}


def _function_response(answer: Answer, images: list[Image]) -> dict[str, Any]:
    images = [image for image in images if image.type != "image/gif"]  # Gemini does not read these.
    text = _text_beside(answer, images)
    response: dict[str, Any] = {"name": answer.skill, "response": {"error" if answer.error else "output": text}}
    if images:
        response["parts"] = [{"inlineData": {"mimeType": image.type, "data": image.data}} for image in images]
    return {"functionResponse": response | ({"id": answer.id} if answer.id else {})}


_WRITERS = {"responses": _function_call_output, "anthropic": _tool_result, "gemini": _function_response}
