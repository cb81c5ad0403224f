"""Asking the client's user to confirm a held call, or to answer a running skill's question.

A client of the current MCP revision repeats the call with the user's answer. An older client is asked on an open
stream, and answers in a separate request, which may reach any worker. That worker records the answer, and the worker
with the stream polls the log for the outcome.
"""

import contextlib
import secrets
from typing import Any

from django.utils.crypto import constant_time_compare
from mcp_types import ElicitResult
from pydantic import ValidationError

from agents_app import pipeline
from agents_app.pipeline import Answer
from agents_app.pipeline.logged_calls import follow_up
from agents_app.pipeline.long_calls.watchers import Watcher
from skills_app import encryption
from skills_app.core.calls.vocabulary import Caller, Status
from skills_app.core.errors import Conflict, Forbidden, NotFound
from skills_app.core.values import jsontext
from skills_app.core.values.surrogates import without_surrogates

KEY = "confirm"
QUESTION = "question"
_SESSION_PREFIX = "asks-"
_FORM = {"type": "object", "properties": {"approve": {"type": "boolean", "title": "Approve / 确认", "default": True}}}


def offered(capabilities: Any) -> bool:
    """Whether the client can show a form. Older revisions have no modes, and say so with an empty object."""
    modes = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def new_session() -> str:
    """A session id that marks an older client as able to ask its user.

    Such a client lists its capabilities only in the handshake, but sends this id back with every request.
    """
    return _SESSION_PREFIX + secrets.token_hex(16)


def offered_in(session: str) -> bool:
    return session.startswith(_SESSION_PREFIX)


def for_user(answer: Answer) -> dict[str, Any] | None:
    """The confirmation that a held call needs, if it is the user's to give."""
    asked = answer.confirmation if answer.status is Status.AWAITING_CONFIRMATION else None
    return asked if asked and asked["confirm_by"] == "user" else None


def input_required(answer: Answer) -> dict[str, Any] | None:
    """The result that makes a client of the current revision ask its user, or None if the call waits for no user.

    A skill's questions appear under the keys that the skill gave them.
    """
    if confirmation := for_user(answer):
        requests, state = for_task(answer), confirmation["call_id"]
    elif answer.questions:
        requests = {question_id.partition(":")[2]: _request(form) for question_id, form in answer.questions.items()}
        state = f"{QUESTION}:{answer.call_id}:{next(iter(answer.questions)).partition(':')[0]}"
    else:
        return None
    return {"resultType": "input_required", "inputRequests": requests, "requestState": state}


def for_task(answer: Answer) -> dict[str, Any]:
    """The requests for what the user is being asked now. Their keys are unique, so no later question reuses one."""
    if confirmation := for_user(answer):
        return {request_key(confirmation["call_id"]): _confirmation_request(confirmation)}
    return {question_id: _request(form) for question_id, form in answer.questions.items()}


def for_stream(answer: Answer) -> dict[str, Any]:
    """The same requests for an older client. Each one's id names the call, so any worker can handle the reply."""
    if confirmation := for_user(answer):
        return {_confirmation_id(confirmation["call_id"]): _confirmation_request(confirmation)}
    return {f"{QUESTION}:{answer.call_id}:{question_id}": asked for question_id, asked in for_task(answer).items()}


def request_key(call_id: str) -> str:
    """A key that is unique to the call. LangGraph replays earlier answers, and those must not decide a later call."""
    return f"{KEY}-{call_id}"


def is_answer(reply: Any) -> bool:
    return isinstance(reply, dict) and reply.get("action") in ("accept", "decline", "cancel")


async def decide(call_id: str, reply: Any, caller: Caller, watcher: Watcher) -> Answer:
    """Approve the call if the reply accepts, and otherwise decline it. The pipeline checks that it is the caller's."""
    accepted = isinstance(reply, dict) and reply.get("action") == "accept"
    content = reply.get("content") if accepted else None
    approve = accepted and (not isinstance(content, dict) or content.get("approve", True) is True)
    try:
        return await pipeline.relay_decision(caller, call_id, approve, watcher)
    except Conflict:
        return await pipeline.lookup(call_id, caller)


async def pass_on(call_id: str, replies: dict[str, Any], caller: Caller) -> None:
    """Give a running skill the replies to its questions. One that is malformed is left out, and so is asked again."""
    valid = {}
    for question_id, reply in replies.items():
        with contextlib.suppress(ValidationError):
            ElicitResult.model_validate(reply)
            valid[question_id] = {"action": reply["action"], "content": reply.get("content")}
    if valid:
        await follow_up.reply(call_id, caller, valid)


def is_reply(request_id: str) -> bool:
    return request_id.startswith((f"{KEY}:", f"{QUESTION}:"))


async def take_reply(message: dict[str, Any], caller: Caller, watcher: Watcher) -> None:
    request_id, reply = jsontext.storable(message["id"]), message.get("result")
    kind, call_id, *question_id = request_id.split(":", 2)
    with contextlib.suppress(NotFound, Forbidden):
        if kind == QUESTION and question_id:
            await pass_on(call_id, {question_id[0]: reply if is_answer(reply) else {"action": "cancel"}}, caller)
        elif constant_time_compare(request_id, _confirmation_id(call_id)):
            await decide(call_id, reply, caller, watcher)


def _confirmation_id(call_id: str) -> str:
    """The request id of a confirmation. It is signed, so a reply can decide only a call that we asked about."""
    signature = encryption.fingerprint(f"question about {call_id}")
    return f"{KEY}:{call_id}:{signature}"


def _confirmation_request(confirmation: dict[str, Any]) -> dict[str, Any]:
    params = {"message": jsontext.storable(confirmation["message"]), "requestedSchema": _FORM}
    return {"method": "elicitation/create", "params": params}


def _request(form: dict[str, Any]) -> dict[str, Any]:
    return {"method": "elicitation/create", "params": without_surrogates(form)}
