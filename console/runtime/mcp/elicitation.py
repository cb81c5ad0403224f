"""Asking the client's user to confirm a held call.

A client of the current MCP revision repeats the call with the user's answer. An older client is asked on an open
stream, and answers in a separate request, which may reach any worker. That worker records the decision, and the worker
with the stream polls the log for the outcome.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator
from typing import Any

from django.utils.crypto import constant_time_compare

from agents_app import pipeline
from agents_app.pipeline import Answer
from console.runtime.mcp import tools
from skills_app import encryption
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.errors import Conflict, Forbidden, NotFound, Unavailable
from skills_app.core.values import jsontext

KEY = "confirm"
WAIT_S = 600
_POLL_S = 0.25
_SESSION_PREFIX = "asks-"
_FORM = {"type": "object", "properties": {"approve": {"type": "boolean", "title": "Approve / 确认", "default": True}}}


def offered(capabilities: Any) -> bool:
    """Whether the client can show a form. Older revisions have no modes, and say so with an empty object."""
    modes = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def new_session() -> str:
    """An older client lists its capabilities only in the handshake. This id, which it sends back, says it can ask."""
    return _SESSION_PREFIX + secrets.token_hex(16)


def offered_in(session: str) -> bool:
    return session.startswith(_SESSION_PREFIX)


def for_user(answer: Answer) -> dict[str, Any] | None:
    """The confirmation that a held call needs, if it is the user's to give."""
    asked = answer.confirmation if answer.status is Status.AWAITING_CONFIRMATION else None
    return asked if asked and asked["confirm_by"] == "user" else None


def input_required(confirmation: dict[str, Any]) -> dict[str, Any]:
    requests = {request_key(confirmation["call_id"]): _question(confirmation)}
    return {"resultType": "input_required", "inputRequests": requests, "requestState": confirmation["call_id"]}


def request_key(call_id: str) -> str:
    """Each question has its own. LangGraph replays a user's earlier answers, which must not decide a later question."""
    return f"{KEY}-{call_id}"


def is_answer(reply: Any) -> bool:
    return isinstance(reply, dict) and reply.get("action") in ("accept", "decline", "cancel")


async def decide(call_id: str, reply: Any, caller: Caller) -> Answer:
    """Anything but acceptance declines. The pipeline checks that the call is this agent's and this user's."""
    accepted = isinstance(reply, dict) and reply.get("action") == "accept"
    content = reply.get("content") if accepted else None
    approve = accepted and (not isinstance(content, dict) or content.get("approve", True) is True)
    try:
        return await pipeline.relay_decision(caller, call_id, approve)
    except Conflict:
        return await pipeline.lookup(call_id, caller)


async def take_reply(message: dict[str, Any], caller: Caller) -> None:
    question_id = jsontext.storable(message["id"])
    call_id = question_id.split(":")[1]
    if constant_time_compare(question_id, _question_id(call_id)):
        with contextlib.suppress(NotFound, Forbidden):
            await decide(call_id, message.get("result"), caller)


async def ask_in_stream(answer: Answer, caller: Caller, request: dict[str, Any]) -> AsyncIterator[bytes]:
    """Streams the question, and then the call's result. A workflow may ask several questions on the way."""
    asked, deadline = None, time.monotonic() + WAIT_S
    while time.monotonic() < deadline and ((confirmation := for_user(answer)) or answer.status is Status.RUNNING):
        if confirmation and confirmation["call_id"] != asked:
            asked = confirmation["call_id"]
            yield _event({"id": _question_id(asked)} | _question(confirmation))
        else:
            yield b": waiting\n\n"
        await asyncio.sleep(_POLL_S)
        with contextlib.suppress(Unavailable):
            answer = await pipeline.lookup(answer.call_id, caller)
    result = tools.result(answer, caller, request["params"]["name"])
    yield _event({"id": request["id"], "result": result})


def _question_id(call_id: str) -> str:
    """Signed, so that a reply can decide only a call about which the client was asked."""
    signature = encryption.fingerprint(f"question about {call_id}")
    return f"{KEY}:{call_id}:{signature}"


def _question(confirmation: dict[str, Any]) -> dict[str, Any]:
    params = {"message": jsontext.storable(confirmation["message"]), "requestedSchema": _FORM}
    return {"method": "elicitation/create", "params": params}


def _event(message: dict[str, Any]) -> bytes:
    return b"event: message\ndata: " + jsontext.encode({"jsonrpc": "2.0"} | message) + b"\n\n"
