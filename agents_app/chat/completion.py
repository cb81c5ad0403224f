"""One request to the agent's model, streamed or not."""

from __future__ import annotations

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from skills_app.connections.openai_api import model_failures
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.values import jsontext
from skills_app.executors import failures

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Message = dict[str, Any]
OnDelta = Callable[[Message], Awaitable[None]]

_TEXTS = ("content", "reasoning_content", "refusal")


@dataclass(frozen=True)
class Completion:
    message: Message
    """Ready to append to the next request. It keeps `reasoning_content`, which DeepSeek requires beside tool calls."""
    finish_reason: str
    usage: dict[str, Any]


async def complete(
    client: AsyncOpenAI, connection: UnsealedConnection, body: Message, on_delta: OnDelta | None
) -> Completion:
    """Raises `Failure`. Plain JSON goes both ways, so that fields which only some providers know survive."""
    from openai import AsyncStream

    streaming = {"stream": True, "stream_options": {"include_usage": True}} if on_delta else {}
    request: Any = {
        "content": jsontext.encode(body | streaming),
        "options": {"headers": {"Content-Type": "application/json"}},
        "cast_to": object,
    }
    try:
        with model_failures(connection):
            if on_delta is None:
                answer = await client.post("/chat/completions", **request)
                choice = answer["choices"][0]
                return _completion(choice["message"], choice.get("finish_reason"), answer.get("usage"))
            chunks = await client.post("/chat/completions", stream=True, stream_cls=AsyncStream[object], **request)
            async with chunks:
                return await _gather(chunks, on_delta)
    except (AttributeError, LookupError, TypeError):
        raise failures.unreadable(connection, "it is not a chat completion") from None


async def _gather(chunks: Any, on_delta: OnDelta) -> Completion:
    texts: dict[str, list[str]] = {}
    calls: dict[Any, Message] = {}
    finish_reason = usage = None
    async for chunk in chunks:
        usage = chunk.get("usage") or usage
        for choice in (chunk.get("choices") or [])[:1]:
            finish_reason = choice.get("finish_reason") or finish_reason
            delta = choice.get("delta") or {}
            for field in _TEXTS:
                if isinstance(delta.get(field), str):
                    texts.setdefault(field, []).append(delta[field])
            if said := {field: delta[field] for field in _TEXTS if delta.get(field)}:
                await on_delta(said)
            for piece in delta.get("tool_calls") or []:
                _extend(calls.setdefault(piece.get("index", piece.get("id")), {}), piece)
    if finish_reason is None:
        raise ValueError("the stream ended early")
    message: Message = {field: "".join(pieces) for field, pieces in texts.items()}
    return _completion(message | {"tool_calls": list(calls.values())}, finish_reason, usage)


def _extend(call: Message, piece: Message) -> None:
    function, more = call.get("function", {}), piece.get("function") or {}
    call |= {field: value for field, value in piece.items() if value}
    call["function"] = {
        "name": function.get("name") or more.get("name"),
        "arguments": function.get("arguments", "") + _as_text(more.get("arguments")),
    }


def _completion(given: Message, finish_reason: str | None, usage: Any) -> Completion:
    message: Message = {"role": "assistant", "content": ""}
    message |= {field: given[field] for field in _TEXTS if isinstance(given.get(field), str)}
    taken: set[str] = set()
    if calls := [_tool_call(call, taken) for call in given.get("tool_calls") or []]:
        message["tool_calls"] = calls
    return Completion(message, finish_reason or "stop", usage if isinstance(usage, dict) else {})


def _tool_call(call: Message, taken: set[str]) -> Message:
    """Gives the call a unique id, since results are matched by id and some servers leave it out or repeat it."""
    given = str(call.get("id") or "")
    unique = given if given and given not in taken else f"call_{secrets.token_hex(12)}"
    taken.add(unique)
    function = {
        "name": str(call["function"].get("name") or ""),
        "arguments": _as_text(call["function"].get("arguments")),
    }
    rest = {field: value for field, value in call.items() if field != "index"}
    return rest | {"id": unique, "type": "function", "function": function}


def _as_text(arguments: Any) -> str:
    return "" if arguments is None else jsontext.as_text(arguments)
