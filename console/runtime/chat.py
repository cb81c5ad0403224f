"""OpenAI's chat API, answered by the agent's model after the agent's skills have run."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents_app.chat.completion import Message
from agents_app.chat.loop import converse
from agents_app.chat.messages import Chat, Reply, checked_messages
from agents_app.snapshot.refresh import snapshots
from console.runtime.http import authenticate, idempotency_key, identify, json_response, read_json, traceparent
from console.runtime.streams import event_stream
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import Invalid, Refusal
from skills_app.core.text import Text
from skills_app.core.values import jsontext

# Only these reach the model. Other fields could choose another model, or another address, at some providers.
OPTIONS = frozenset(
    {"temperature", "top_p", "top_k", "stop", "seed", "presence_penalty", "frequency_penalty", "response_format"}
    | {"max_tokens", "max_completion_tokens", "parallel_tool_calls", "verbosity"}
    | {"reasoning_effort", "thinking", "enable_thinking", "thinking_budget"}
)
_KEEP_ALIVE_S = 10


async def completions(request: Request) -> Response:
    agent = await authenticate(request)
    body = await read_json(request)
    if body.get("n") not in (None, 1):
        raise Invalid.by_field({"n": [Text("Must be at most {le}.", le=1)]})
    chat = Chat(
        identify(agent, request, body),
        checked_messages(body.get("messages")),
        {name: value for name, value in body.items() if name in OPTIONS},
        _own_tools(body.get("tools") or []),
        body.get("tool_choice") != "none",
        idempotency_key(request),
        traceparent(request),
    )
    snapshots.fetched.add(agent.agent)
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": agent.agent}
    try:
        if body.get("stream") is True:
            options = body.get("stream_options")
            return await _streamed(chat, head, isinstance(options, dict) and bool(options.get("include_usage")))
        reply = await converse(chat)
    except Refusal as refusal:
        # Skills may have run by now, and the openai package would otherwise send the whole request again.
        return json_response(refusal.body(), refusal.status, refusal.headers() | {"X-Should-Retry": "false"})
    choice = {"index": 0, "message": reply.message, "finish_reason": reply.finish_reason}
    return json_response(
        head | {"object": "chat.completion", "choices": [choice], "usage": _usage(reply)} | _calls(reply)
    )


async def models(request: Request) -> Response:
    """Chat UIs ask what they may choose. With an agent's key, there is only that agent."""
    agent = await authenticate(request)
    model = {"id": agent.agent, "object": "model", "created": 0, "owned_by": "agent-skills"}
    return json_response({"object": "list", "data": [model]})


def _own_tools(tools: Any) -> list[Message]:
    def is_function(tool: Any) -> bool:
        function = tool.get("function") if isinstance(tool, dict) else None
        return isinstance(function, dict) and isinstance(function.get("name"), str)

    if not isinstance(tools, list) or not all(map(is_function, tools)):
        raise Invalid.by_field({"tools": [Text("Expected a list of function tools, each with a name.")]})
    return tools


def _usage(reply: Reply) -> dict[str, int]:
    return {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0} | reply.usage


def _calls(reply: Reply) -> dict[str, Any]:
    """Beside OpenAI's fields: what ran, and what waits for a person."""
    held = [answer.body() for answer in reply.answers if answer.status is Status.AWAITING_CONFIRMATION]
    shown = ("call_id", "skill", "version", "status")
    return {"calls": [{name: getattr(answer, name) for name in shown} for answer in reply.answers], "pending": held}


async def _streamed(chat: Chat, head: Message, with_usage: bool) -> Response:
    deltas: asyncio.Queue[Message | None] = asyncio.Queue()
    replying = asyncio.create_task(converse(chat, deltas.put))
    replying.add_done_callback(lambda _: deltas.put_nowait(None))
    # Until the first word, a failure can still have its own HTTP status.
    first = await _next(deltas)
    if first is None:
        replying.result()

    def chunk(delta: Message, finish_reason: str | None = None, **more: Any) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return _event(head | {"object": "chat.completion.chunk", "choices": choices} | more)

    async def events() -> AsyncIterator[bytes]:
        try:
            yield chunk({"role": "assistant"})
            delta = first
            while delta is not None:
                yield chunk(delta) if delta else b": waiting\n\n"
                delta = await _next(deltas)
            reply = replying.result()
            if calls := reply.message.get("tool_calls"):
                yield chunk({"tool_calls": [call | {"index": index} for index, call in enumerate(calls)]})
            yield chunk({}, reply.finish_reason, **_calls(reply))
            if with_usage:
                yield chunk({}, choices=[], usage=_usage(reply))
        except Refusal as refusal:
            yield _event(refusal.body())
        finally:
            replying.cancel()
        yield b"data: [DONE]\n\n"

    return event_stream(events())


async def _next(deltas: asyncio.Queue[Message | None]) -> Message | None:
    """Empty after a long silence, so that something is sent before a proxy gives up."""
    try:
        async with asyncio.timeout(_KEEP_ALIVE_S):
            return await deltas.get()
    except TimeoutError:
        return {}


def _event(data: Message) -> bytes:
    return b"data: " + jsontext.encode(data) + b"\n\n"


routes = [Route("/runtime/v1/chat/completions", completions, methods=["POST"]), Route("/runtime/v1/models", models)]
