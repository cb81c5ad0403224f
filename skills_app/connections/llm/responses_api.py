"""OpenAI's Responses API, translated from and to Chat Completions' form."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from skills_app.connections.llm.completion import (
    NATIVE,
    Completion,
    Message,
    OnDelta,
    assistant_message,
    raise_reported,
)
from skills_app.core.values import jsontext

PATH = "/responses"

_NO_COUNTERPART = ("stop", "seed", "top_k", "presence_penalty", "frequency_penalty", "stream_options")
_DELTAS = {
    "response.output_text.delta": "content",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning_content",
    "response.reasoning_summary_text.delta": "reasoning_content",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_USAGE = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens", "total_tokens": "total_tokens"}


def request(body: Message) -> Message:
    """The provider stores nothing, so its thinking is asked for in encrypted form, and is sent back with the calls."""
    rest = {name: value for name, value in body.items() if name not in _NO_COUNTERPART}
    sent: Message = {"store": False, "include": ["reasoning.encrypted_content"]}
    sent["input"] = [item for message in rest.pop("messages") for item in _items(message)]
    if tools := rest.pop("tools", None):
        sent["tools"] = [_tool(tool["function"]) if "function" in tool else tool for tool in tools]
    for name in ("max_tokens", "max_completion_tokens"):
        if name in rest:
            sent["max_output_tokens"] = rest.pop(name)
    if effort := rest.pop("reasoning_effort", None):
        rest["reasoning"] = {"effort": effort} | rest.get("reasoning", {})
    if verbosity := rest.pop("verbosity", None):
        rest["text"] = {"verbosity": verbosity} | rest.get("text", {})
    if wanted := rest.pop("response_format", None):
        rest["text"] = {"format": _format(wanted)} | rest.get("text", {})
    return sent | rest


def _format(wanted: Any) -> Any:
    match wanted:
        case {"json_schema": dict(described)}:
            return {"type": "json_schema", **described}
    return wanted


def _tool(function: Message) -> Message:
    # Without `strict`, this API turns strict mode on, and the model then fills in every optional argument.
    return {"type": "function", "strict": False, "parameters": {"type": "object", "properties": {}}, **function}


def _items(message: Message) -> Iterator[Message]:
    role, content = message["role"], message["content"]
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
        return
    native = message.get(NATIVE, {}).get(PATH, {})
    yield from native.get("reasoning", [])
    if content or role != "assistant":
        content = content if isinstance(content, str) else [_part(part) for part in content]
        yield {"type": "message", "role": role, "content": content, **native.get("message", {})}
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield {"type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments}


def _part(part: Message) -> Message:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
    return part


def read(answer: Message) -> Completion:
    raise_reported(answer)
    if answer.get("status") in ("failed", "cancelled"):
        raise ValueError(f"the response has the status {answer['status']}")
    messages, thoughts, calls = (
        [item for item in answer["output"] if item["type"] == kind]
        for kind in ("message", "reasoning", "function_call")
    )
    texts = {
        "content": "\n\n".join(filter(None, (_joined([item], "content", "text") for item in messages))),
        "refusal": _joined(messages, "content", "refusal"),
        "reasoning_content": _joined(thoughts, "content", "text") or _joined(thoughts, "summary", "text"),
    }
    native = {
        # An item that is only an id would point to something that the provider has not stored.
        "reasoning": [_resendable(item) for item in thoughts if item.get("encrypted_content") or item.get("content")],
        "message": {"phase": messages[-1]["phase"]} if messages and messages[-1].get("phase") else {},
    }
    tool_calls = [
        {"id": call.get("call_id"), "function": {"name": call.get("name"), "arguments": call.get("arguments")}}
        for call in calls
    ]
    finish_reason = "tool_calls" if calls else "stop"
    if answer.get("status") == "incomplete":
        is_filtered = (answer.get("incomplete_details") or {}).get("reason") == "content_filter"
        finish_reason = "content_filter" if is_filtered else "length"
    usage = {ours: (answer.get("usage") or {}).get(theirs, 0) for ours, theirs in _USAGE.items()}
    return Completion(assistant_message(texts, tool_calls, {PATH: native}), finish_reason, usage)


def _joined(items: list[Message], parts: str, field: str) -> str:
    return "".join(part.get(field) or "" for item in items for part in item.get(parts) or [])


def _resendable(item: Message) -> Message:
    return {field: value for field, value in item.items() if value is not None and field != "status"}


async def read_stream(events: AsyncIterator[str], on_delta: OnDelta) -> Completion:
    finished: list[Any] = []
    async for data in events:
        if data == "[DONE]":
            break
        event = jsontext.loads(data)
        raise_reported({"error": event.get("error") or event} if event.get("type") == "error" else event)
        kind = event.get("type")
        if kind in _DELTAS and event["delta"]:
            await on_delta({_DELTAS[kind]: event["delta"]})
        elif kind == "response.output_item.done":
            finished.append(event["item"])
        elif kind in _ENDINGS:
            # Some servers do not repeat the output in the last event.
            return read(event["response"] | {"output": event["response"].get("output") or finished})
    raise ValueError("the stream ended early")
