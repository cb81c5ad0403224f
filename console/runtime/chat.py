"""OpenAI's chat API, answered by the agent's model after the agent's skills have run."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta
from starlette.requests import Request
from starlette.responses import Response

from agents_app.chat.loop import converse
from agents_app.chat.messages import Chat, Reply, checked_messages
from agents_app.pipeline import RuntimeCall
from agents_app.snapshot.refresh import snapshots
from console.runtime.callers import WhoWithContext
from console.runtime.http import idempotency_key, json_response, trace_of
from console.runtime.operation import NoFields, all_fields, operation
from console.runtime.streams import event_stream
from skills_app.connections.llm import MAX_TOOLS, Message
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.errors import Invalid, Refusal
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.offload import threads

# Only these fields are passed to the model. At some providers, other fields could choose another model or address.
OPTIONS = frozenset(
    {"temperature", "top_p", "top_k", "stop", "seed", "presence_penalty", "frequency_penalty", "response_format"}
    | {"max_tokens", "max_completion_tokens", "parallel_tool_calls", "verbosity"}
    | {"reasoning_effort", "thinking", "enable_thinking", "thinking_budget"}
)
_KEEP_ALIVE_S = 10
# This is more than a model can be offered, because a tool that has the same name as a skill is dropped later.
_MOST_TOOLS_READ = 1000


class ChatRequest(WhoWithContext, kw_only=True):
    """The fields that the server itself reads. `OPTIONS` go to the model, and the rest are ignored."""

    messages: Annotated[list[Any], Meta(description="The conversation so far, as for OpenAI.")]
    stream: Annotated[Any, Meta(extra_json_schema={"type": "boolean"})] = False
    stream_options: Annotated[Any, Meta(description="With `include_usage`, the last chunk has `usage`.")] = None
    tools: Annotated[Any, Meta(description="A list of your own functions, offered beside the skills.")] = None
    tool_choice: Annotated[Any, Meta(description="`auto`, `none`, `required`, or one function.")] = None
    n: Annotated[int, Meta(ge=1, le=1)] = 1


class ChatCalls(TypedDict):
    calls: Annotated[list[dict[str, Any]], Meta(description="The id, skill, version and status of each call made.")]
    pending: Annotated[list[RuntimeCall], Meta(description="The calls that wait for a confirmation.")]


class ChatHead(TypedDict):
    id: str
    created: int
    model: str


class ChatCompletion(ChatHead, ChatCalls):
    object: str
    choices: list[dict[str, Any]]
    usage: dict[str, int]


class ModelList(TypedDict):
    object: str
    data: list[dict[str, Any]]


@operation(
    "POST",
    "/runtime/v1/chat/completions",
    "Conversations",
    answer=ChatCompletion,
    idempotency_key=True,
    streams=True,
    example={"messages": [{"role": "user", "content": "Where is order A1001?"}], "user": "u1"},
)
async def completions(request: Request, caller: Caller, body: ChatRequest) -> ChatCompletion | Response:
    """Chat, with the agent's skills.

    OpenAI's chat request and answer. The model and the system prompt are set on the agent.
    """
    chat = Chat(
        caller,
        await threads.by_size(caller.agent, body.messages, checked_messages, body.messages),
        {name: value for name, value in all_fields(request).items() if name in OPTIONS},
        _own_tools(body.tools or []),
        *_tool_choice(body.tool_choice),
        idempotency_key(request),
        trace_of(request),
    )
    snapshots.fetched.add(caller.agent)
    head: ChatHead = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": caller.agent}
    try:
        if body.stream is True:
            options = body.stream_options
            return await _streamed(chat, head, isinstance(options, dict) and bool(options.get("include_usage")))
        reply = await converse(chat)
    except Refusal as refusal:
        # Skills may have run by now, and the openai package would otherwise send the whole request again.
        return json_response(refusal.body(), refusal.status, refusal.headers() | {"X-Should-Retry": "false"})
    choice = {"index": 0, "message": reply.message, "finish_reason": reply.finish_reason}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": _usage(reply), **_calls(reply)}


@operation("GET", "/runtime/v1/models", "Conversations")
async def models(request: Request, caller: Caller, query: NoFields) -> ModelList:
    """List the agent as the only model, for chat applications that ask."""
    model = {"id": caller.agent, "object": "model", "created": 0, "owned_by": "agent-skills"}
    return {"object": "list", "data": [model]}


def _own_tools(tools: Any) -> list[Message]:
    def is_function(tool: Any) -> bool:
        function = tool.get("function") if isinstance(tool, dict) else None
        return isinstance(function, dict) and isinstance(function.get("name"), str)

    if isinstance(tools, list) and len(tools) > _MOST_TOOLS_READ:
        raise Invalid.by_field({"tools": [Text("A model can be offered at most {limit} tools.", limit=MAX_TOOLS)]})
    if not isinstance(tools, list) or not all(map(is_function, tools)):
        raise Invalid.by_field({"tools": [Text("Expected a list of function tools, each with a name.")]})
    return tools


def _tool_choice(choice: Any) -> tuple[Literal["auto", "none", "required"], str]:
    """The kind of choice, and the function that it names."""
    match choice:
        case None | "auto":
            return "auto", ""
        case "none" | "required":
            return choice, ""
        case {"function": {"name": str(name)}} if name:
            return "required", name
    raise Invalid.by_field({"tool_choice": [Text("Expected auto, none, required, or a function with a name.")]})


def _usage(reply: Reply) -> dict[str, int]:
    return {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0} | reply.usage


def _calls(reply: Reply) -> ChatCalls:
    held = [answer.body() for answer in reply.answers if answer.status is Status.AWAITING_CONFIRMATION]
    shown = ("call_id", "skill", "version", "status")
    return {"calls": [{name: getattr(answer, name) for name in shown} for answer in reply.answers], "pending": held}


async def _streamed(chat: Chat, head: ChatHead, with_usage: bool) -> Response:
    deltas: asyncio.Queue[Message | None] = asyncio.Queue()
    replying = asyncio.create_task(converse(chat, deltas.put))
    replying.add_done_callback(lambda _: deltas.put_nowait(None))
    # Wait for the first words before starting the stream, so that an early failure gets its own HTTP status.
    first = await _next_delta(deltas)
    if first is None:
        replying.result()

    def chunk(delta: Message, finish_reason: str | None = None, **more: Any) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        return _event({**head, "object": "chat.completion.chunk", "choices": choices, **more})

    async def events() -> AsyncIterator[bytes]:
        try:
            yield chunk({"role": "assistant"})
            delta = first
            while delta is not None:
                yield chunk(delta) if delta else b": waiting\n\n"
                delta = await _next_delta(deltas)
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


async def _next_delta(deltas: asyncio.Queue[Message | None]) -> Message | None:
    """The next piece of the reply, or None at its end.

    After a long silence it returns an empty piece, so that a keep-alive is sent before a proxy gives up.
    """
    try:
        async with asyncio.timeout(_KEEP_ALIVE_S):
            return await deltas.get()
    except TimeoutError:
        return {}


def _event(data: Message) -> bytes:
    return b"data: " + jsontext.encode(data) + b"\n\n"


routes = [completions, models]
