"""Sending calls, and following them up."""

from typing import Annotated, Any, TypedDict

from django.conf import settings
from msgspec import UNSET, Meta
from starlette.requests import Request
from starlette.responses import Response

from agents_app import pipeline
from agents_app.pipeline import Answer, CallRequest, RuntimeCall
from agents_app.pipeline.long_calls import cancelling
from agents_app.snapshot.refresh import snapshots
from console.runtime import tool_calls
from console.runtime.callers import Body, Id, Who
from console.runtime.http import idempotency_key, json_response, trace_of
from console.runtime.operation import operation
from skills_app.core.budget import is_heavy
from skills_app.core.calls.vocabulary import Caller, Channel
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.offload import threads

UserMessage = Annotated[str, Meta(description="What the user said. Routing and test cases learn from it.")]


class OneCall(Body, kw_only=True):
    skill: str
    arguments: Annotated[Any, Meta(description="The model's text as it came, or an object.")] = None
    id: Annotated[Id, Meta(description="The model's id for the call. It is never used as a key.")] = ""
    message: UserMessage = ""


class Batch(Body, kw_only=True):
    tool_calls: Annotated[
        list[Any],
        Meta(description="As the provider gave them. Text, reasoning and the provider's own tools are ignored."),
    ]
    message: UserMessage = ""
    images: Annotated[bool, Meta(description="False keeps images out of `messages`, for a text-only model.")] = True


class BatchAnswer(TypedDict):
    calls: Annotated[list[RuntimeCall], Meta(description="In the order of the request.")]
    messages: Annotated[list[dict[str, Any]], Meta(description="Ready to append, in the provider's format.")]


class Decision(Body, kw_only=True):
    approve: bool


class Report(Body, kw_only=True):
    result: Annotated[Any, Meta(description="Any JSON. The answer holds it as the model should see it.")] = UNSET
    error: Annotated[
        Any, Meta(description="In place of a result: a message, or an object with `code`, `message` and `action`.")
    ] = None

    def __post_init__(self) -> None:
        if self.result is UNSET and self.error is None:
            raise Invalid.by_field({"result": [Text("Send either result or error.")]})


class Feedback(Body, kw_only=True):
    good: Annotated[bool, Meta(description="Whether the result was what the user needed.")]
    note: Annotated[str, Meta(description="Why. The log keeps the first 2,000 characters, masked.")] = ""


class FeedbackAnswer(TypedDict):
    call_id: str
    good: bool
    note: Annotated[str, Meta(description="As the log holds it.")]


@operation(
    "POST",
    "/runtime/v1/calls",
    "Calling",
    idempotency_key=True,
    example={"skill": "order_query", "arguments": {"order_id": "A1001"}, "user": "u1"},
)
async def call(request: Request, caller: Caller, body: OneCall) -> RuntimeCall:
    """Check, run and log one call.

    A rejection or a failure is HTTP 200 too, because the model should read it.
    """
    key, trace = idempotency_key(request), trace_of(request)
    sent = CallRequest(caller, body.skill, body.arguments, body.id or None, body.message, key, trace=trace)
    return _body(request, await pipeline.call(sent))


@operation(
    "POST",
    "/runtime/v1/calls/batch",
    "Calling",
    idempotency_key=True,
    answer=BatchAnswer,
    example={"tool_calls": [{"id": "call_1", "function": {"name": "order_query", "arguments": "{}"}}]},
)
async def batch(request: Request, caller: Caller, body: Batch) -> Response:
    """Run a model's parallel calls."""
    key, trace = idempotency_key(request), trace_of(request)
    items = tool_calls.read(body.tool_calls)
    answers = await pipeline.batch(
        [
            CallRequest(caller, *item.call, body.message, key and f"{key}\n{index}", Channel.BATCH, trace=trace)
            for index, item in enumerate(items)
        ]
    )

    def respond() -> Response:
        calls = [_body(request, answer) for answer in answers]
        return json_response(BatchAnswer(calls=calls, messages=tool_calls.messages(items, answers, body.images)))

    if any(answer.files for answer in answers) or is_heavy([answer.result or answer.arguments for answer in answers]):
        return await threads.in_thread(caller.agent, respond)
    return respond()


@operation("GET", "/runtime/v1/calls/{call_id}", "Calling")
async def get_call(request: Request, caller: Caller, query: Who) -> RuntimeCall:
    """Look up one of the agent's calls.

    With a `user` or `conversation` other than the call's, in the query or a header, the answer is 404.
    """
    await snapshots.fresh_for(caller)
    return _body(request, await pipeline.lookup(request.path_params["call_id"], caller, contents=False))


@operation("POST", "/runtime/v1/calls/{call_id}/confirm", "Calling")
async def confirm(request: Request, caller: Caller, body: Decision) -> RuntimeCall:
    """Relay the user's answer to a held call.

    Send the call's `user`, if it had one. An approved call runs before the answer is sent. A call that an operator
    must confirm is refused.
    """
    return _body(request, await pipeline.relay_decision(caller, request.path_params["call_id"], body.approve))


@operation("POST", "/runtime/v1/calls/{call_id}/cancel", "Calling")
async def cancel(request: Request, caller: Caller, body: Body) -> RuntimeCall:
    """Stop a call that goes on in the background.

    Send the call's `user`, if it had one. It ends as `declined`, or as `unknown` if its action had been sent. A call
    that has already ended stays as it is.
    """
    return _body(request, await cancelling.cancel_own(caller, request.path_params["call_id"]))


@operation("POST", "/runtime/v1/calls/{call_id}/result", "Calling", example={"result": {"temperature": 21}})
async def report(request: Request, caller: Caller, body: Report) -> RuntimeCall:
    """Report what a client-run call gave."""
    await snapshots.fresh_for(caller)
    result = None if body.result is UNSET else body.result
    return (await pipeline.report(request.path_params["call_id"], caller, result, body.error)).body()


@operation("POST", "/runtime/v1/calls/{call_id}/feedback", "Calling", example={"good": False, "note": "Out of date"})
async def feedback(request: Request, caller: Caller, body: Feedback) -> FeedbackAnswer:
    """Say whether a call's result was good.

    Send the call's `user`, if it had one. Bad feedback counts against a rollout's candidate as a failure would.
    """
    call_id, note = await pipeline.give_feedback(caller, request.path_params["call_id"], body.good, body.note)
    return {"call_id": call_id, "good": body.good, "note": note}


def _body(request: Request, answer: Answer) -> RuntimeCall:
    """Without a proxy, the URLs of files have the address at which this agent reached the server."""
    return answer.body(settings.PROXY_URL or str(request.base_url).rstrip("/")) if answer.files else answer.body()


routes = [call, batch, get_call, confirm, cancel, report, feedback]
