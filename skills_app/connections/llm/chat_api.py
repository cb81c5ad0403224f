"""Chat Completions, as the many servers that imitate it send it."""

from collections.abc import AsyncIterator
from typing import Any

from skills_app.connections.llm.call_pieces import CallPieces
from skills_app.connections.llm.completion import (
    NATIVE,
    Completion,
    Message,
    OnDelta,
    assistant_message,
    raise_reported,
    without_native,
)
from skills_app.core.values import jsontext

PATH = "/chat/completions"

_THINKING = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_THINKING_BLOCKS = ("reasoning_details", "thinking_blocks")
_SIGNATURES = ("extra_content", "reasoning_opaque", "thought_signature", "encrypted_content")
_THINKING_PARTS = ("thinking", "reasoning", "redacted_thinking")
_BLOCK_TEXTS = ("text", "summary", "thinking")
_FINISH_REASONS = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "content_filter",
    "safety": "content_filter",
    "sensitive": "content_filter",
}
_FAILED = ("error", "network_error", "abort", "insufficient_system_resource")


def request(body: Message) -> Message:
    messages = [_as_provider_wrote(message) for message in body["messages"]]
    if "deepseek" in body["model"].lower() or any("reasoning_content" in message for message in messages):
        # A thinking model may require this field in each of its earlier replies, but most clients drop it.
        messages = [{"reasoning_content": ""} | m if m["role"] == "assistant" else m for m in messages]
    return body | {"messages": messages}


def _as_provider_wrote(message: Message) -> Message:
    if NATIVE not in message:
        return message
    plain = {field: value for field, value in without_native(message).items() if field != "reasoning_content"}
    native = dict(message[NATIVE].get(PATH, {}))
    if thinking := native.pop("content", None):
        native["content"] = [*thinking, *([{"type": "text", "text": plain["content"]}] if plain["content"] else [])]
    return plain | native


def read(answer: Message) -> Completion:
    raise_reported(answer)
    choice, reply = answer["choices"][0], _Reply()
    reply.add(choice["message"])
    return reply.completion(_calls(choice["message"]), choice.get("finish_reason"), answer.get("usage"))


async def read_stream(events: AsyncIterator[str], on_delta: OnDelta) -> Completion:
    reply, calls = _Reply(), CallPieces()
    finish_reason = usage = whole = None
    has_deltas = False

    async def take(delta: Message) -> bool:
        if said := reply.add(delta):
            await on_delta(said)
        for piece in (pieces := _calls(delta)):
            calls.add(piece)
        return bool(said or pieces)

    async for data in events:
        if data == "[DONE]":
            finish_reason = finish_reason or "stop"
            break
        chunk = jsontext.loads(data)
        raise_reported(chunk)
        usage = chunk.get("usage") or usage
        for choice in (chunk.get("choices") or [])[:1]:
            finish_reason = choice.get("finish_reason") or finish_reason
            usage = choice.get("usage") or usage
            delta = choice.get("delta") or {}
            whole = choice.get("message") or whole
            has_deltas |= await take(delta)
    if finish_reason is None:
        raise ValueError("the stream ended early")
    if whole and not has_deltas:  # A gateway has put its model's whole reply into the stream.
        await take(whole)
    return reply.completion(calls.joined(), finish_reason, usage)


def _calls(message: Message) -> list[Message]:
    older_form = message.get("function_call")
    return message.get("tool_calls") or ([{"function": older_form}] if older_form else [])


class _Reply:
    """All of a message but its calls, gathered from one piece or many."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._native: Message = {}

    def add(self, piece: Message) -> Message:
        """Returns the piece's new text, by our own field names."""
        content = piece.get("content")
        parts = [content] if isinstance(content, dict) else content if isinstance(content, list) else []
        thinking_parts = [part for part in parts if isinstance(part, dict) and part.get("type") in _THINKING_PARTS]
        blocks = {field: piece.get(field) for field in _THINKING_BLOCKS} | {"content": thinking_parts}
        # Gateways send the same thinking under several names. All of them are kept for the next request, but only the
        # first is shown.
        thoughts = []
        for field in _THINKING:
            if isinstance(piece.get(field), str):
                self._native[field] = self._native.get(field, "") + piece[field]
                thoughts.append(piece[field])
        for field, listed in blocks.items():
            for block in listed or []:
                _add_block(self._native.setdefault(field, []), block)
            thoughts.append(_text(listed))
        self._native |= {field: piece[field] for field in _SIGNATURES if piece.get(field)}
        texts = {
            "content": _text([part for part in parts if part not in thinking_parts] if parts else content),
            "reasoning_content": next(filter(None, thoughts), ""),
            "refusal": _text(piece.get("refusal")),
        }
        for field, text in texts.items():
            self._texts.setdefault(field, []).append(text)
        return {field: text for field, text in texts.items() if text}

    def completion(self, calls: list[Message], finish_reason: str | None, usage: Any) -> Completion:
        if finish_reason in _FAILED:
            raise ValueError(f"the provider stopped the answer: {finish_reason}")
        texts = {field: "".join(pieces) for field, pieces in self._texts.items()}
        reason = _FINISH_REASONS.get(str(finish_reason).lower(), "tool_calls" if calls else "stop")
        message = assistant_message(texts, calls, {PATH: self._native})
        return Completion(message, reason, usage if isinstance(usage, dict) else {})


def _text(value: Any) -> str:
    """The words of a text, a part, or a list of either."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text([value.get(field) for field in (*_BLOCK_TEXTS, "refusal")])
    return value if isinstance(value, str) else ""


def _add_block(blocks: list[Message], piece: Message) -> None:
    """A stream cuts a block of thinking into pieces. Its signature comes last, and holds only for the whole text."""
    last = blocks[-1] if blocks else {}
    is_same = all(last.get(field) == piece.get(field) for field in ("type", "index"))
    if not last or not is_same or last.get("signature") or last.get("data") or piece.get("data"):
        blocks.append(dict(piece))
        return
    for field, value in piece.items():
        if value:
            last[field] = last[field] + value if field in _BLOCK_TEXTS and last.get(field) else value
