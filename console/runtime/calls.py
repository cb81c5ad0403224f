"""Sending calls, and following them up."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agents_app import pipeline
from agents_app.pipeline import CallRequest
from agents_app.snapshot.refresh import snapshots
from console.runtime import tool_calls
from console.runtime.http import (
    MAX_ID_CHARS,
    authenticate,
    idempotency_key,
    identify,
    json_response,
    only,
    read_json,
    text_field,
    traceparent,
)
from skills_app.core.calls.vocabulary import Caller, Channel
from skills_app.core.errors import Invalid
from skills_app.core.text import Text

_CALLER = frozenset({"user", "conversation", "context"})
_CALL = _CALLER | {"skill", "arguments", "id", "message"}
_BATCH = _CALLER | {"tool_calls", "message"}
_CONFIRM = _CALLER | {"approve"}
_RESULT = _CALLER | {"result", "error"}


async def call(request: Request) -> Response:
    caller, body = await _read(request, _CALL)
    if body.get("skill") is None:
        raise Invalid.by_field({"skill": [Text("This field is required.")]})
    sent = CallRequest(
        caller,
        text_field(body, "skill"),
        body.get("arguments"),
        text_field(body, "id", MAX_ID_CHARS) or None,
        text_field(body, "message"),
        idempotency_key(request),
        traceparent=traceparent(request),
    )
    return json_response((await pipeline.call(sent)).body())


async def batch(request: Request) -> Response:
    caller, body = await _read(request, _BATCH)
    items = body.get("tool_calls")
    if not isinstance(items, list):
        raise Invalid.by_field({"tool_calls": [Text("Expected a list.")]})
    key, message, trace = idempotency_key(request), text_field(body, "message"), traceparent(request)
    parsed = tool_calls.read(items)
    answers = await pipeline.batch(
        [
            CallRequest(caller, *item.call, message, key and f"{key}\n{position}", Channel.BATCH, traceparent=trace)
            for position, item in enumerate(parsed)
        ]
    )
    messages = tool_calls.messages(parsed, answers)
    return json_response({"calls": [answer.body() for answer in answers], "messages": messages})


async def lookup(request: Request) -> Response:
    caller = identify(await authenticate(request), request, request.query_params)
    await snapshots.fresh_for(caller)
    return json_response((await pipeline.lookup(request.path_params["call_id"], caller)).body())


async def confirm(request: Request) -> Response:
    caller, body = await _read(request, _CONFIRM)
    if not isinstance(body.get("approve"), bool):
        raise Invalid.by_field({"approve": [Text("Expected true or false.")]})
    answer = await pipeline.relay_decision(caller, request.path_params["call_id"], body["approve"])
    return json_response(answer.body())


async def result(request: Request) -> Response:
    caller, body = await _read(request, _RESULT)
    if "result" not in body and body.get("error") is None:
        raise Invalid.by_field({"result": [Text("Send either result or error.")]})
    call_id = request.path_params["call_id"]
    await snapshots.fresh_for(caller)
    answer = await pipeline.report(call_id, caller, body.get("result"), body.get("error"))
    return json_response(answer.body())


async def _read(request: Request, known: frozenset[str]) -> tuple[Caller, dict[str, Any]]:
    agent = await authenticate(request)
    body = await read_json(request)
    only(body, known)
    return identify(agent, request, body), body


routes = [
    Route("/runtime/v1/calls", call, methods=["POST"]),
    Route("/runtime/v1/calls/batch", batch, methods=["POST"]),
    Route("/runtime/v1/calls/{call_id}", lookup),
    Route("/runtime/v1/calls/{call_id}/confirm", confirm, methods=["POST"]),
    Route("/runtime/v1/calls/{call_id}/result", result, methods=["POST"]),
]
