"""What particular providers need. A model's name tells some of it, and the provider's refusal tells the rest."""

import re

from skills_app.connections.llm.completion import Message
from skills_app.connections.llm.history import with_replies_after_results

_OPEN_QWEN3 = re.compile(r"qwen3-[\d.]+b(-a\d+b)?")
_MISTRAL = re.compile(r"(mi[sx]|magis|minis|devs|codes|pix)tral")
_CURRENT_OPENAI = re.compile(r"\b(gpt-?([5-9]|[1-2]\d)|o\d-pro|codex)")
_POINTS_TO_RESPONSES = re.compile(r"/responses|responses (api|endpoint)|not a chat model|chatcompletion operation")
_UNSUPPORTED = re.compile(r"unsupported|not support|unrecognized|unknown|not permitted|extra_forbidden")
_NEEDS_A_STREAM = re.compile(r"only supports? stream|non-stream")
# These fields only tune a request, so one that the model refuses is simply left out.
_DISPENSABLE = ("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty", "stream_options")

STREAMING: Message = {"stream": True, "stream_options": {"include_usage": True}}


def adapted(body: Message) -> Message:
    """The request with what this model is known to need. The caller's own fields win, and a null removes one."""
    model, needs = body["model"].lower(), Message()
    if model.startswith("qwen"):
        needs["parallel_tool_calls"] = True  # Otherwise it makes one call at a time.
    if _OPEN_QWEN3.fullmatch(model) and not body.get("stream"):
        # Alibaba's service lets these think only in a stream, and thinking is their default.
        needs |= STREAMING if body.get("enable_thinking") else {"enable_thinking": False}
    body = needs | body
    if _MISTRAL.search(model):
        body["messages"] = with_replies_after_results(body["messages"])
    if not body.get("tools"):
        body |= {"tools": None, "tool_choice": None, "parallel_tool_calls": None}
    elif body.get("tool_choice") == "required" and ("deepseek" in model or "qwen" in model):
        body["tool_choice"] = None  # Their thinking modes refuse it, so only the system prompt asks for a call.
    return {name: value for name, value in body.items() if value is not None}


def points_to_responses(refusal: str) -> bool:
    return _POINTS_TO_RESPONSES.search(refusal) is not None


def may_need_responses(model: str, status: int) -> bool:
    return status in (404, 405) or (status == 400 and _CURRENT_OPENAI.search(model.lower()) is not None)


def mended(body: Message, refusal: str) -> Message:
    """The request without the cause that the refusal names, or unchanged if that cannot be helped."""
    if not body.get("stream") and "enable_thinking" in refusal and "enable_thinking" not in body:
        return body | {"enable_thinking": False}
    if not body.get("stream") and _NEEDS_A_STREAM.search(refusal):
        return body | STREAMING
    if "max_tokens" in body and "max_completion_tokens" in refusal and _UNSUPPORTED.search(refusal):
        return {"max_completion_tokens": body["max_tokens"]} | _without(body, "max_tokens")
    if "role 'user' after role 'tool'" in refusal or "roles must alternate" in refusal:
        return body | {"messages": with_replies_after_results(body["messages"])}
    if not _UNSUPPORTED.search(refusal):
        return body
    if "reasoning_content" in refusal:  # A client has sent back the thinking that we showed under this name.
        return body | {"messages": [_without(message, "reasoning_content") for message in body["messages"]]}
    return _without(body, *(name for name in _DISPENSABLE if name in refusal))


def _without(fields: Message, *names: str) -> Message:
    return {name: value for name, value in fields.items() if name not in names}
