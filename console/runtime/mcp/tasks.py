"""MCP's tasks extension. A task is a call that is still running, and all that is known of it is in the log."""

import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from django.utils.crypto import constant_time_compare
from mcp import Method
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.shared.exceptions import MCPError
from mcp_types import CLIENT_CAPABILITIES_META_KEY, INTERNAL_ERROR, INVALID_PARAMS, RequestParams, Result
from mcp_types.jsonrpc import MISSING_REQUIRED_CLIENT_CAPABILITY
from pydantic import ConfigDict

from agents_app import pipeline
from agents_app.pipeline import Answer
from agents_app.pipeline.logged_calls import follow_up
from agents_app.pipeline.logged_calls.follow_up import Standing
from agents_app.pipeline.long_calls import cancelling
from console.runtime.mcp import elicitation, tools
from console.runtime.mcp.running_call import Client, Follower
from skills_app import encryption
from skills_app.core.calls.vocabulary import Caller, Report, Status
from skills_app.core.errors import Conflict, Forbidden, NotFound, Refusal
from skills_app.core.values.surrogates import without_surrogates

EXTENSION = "io.modelcontextprotocol/tasks"
TTL_MS = 7 * 86_400_000  # As long as a call's unmasked answer is kept.
POLL_INTERVAL_MS = 1000

Context = ServerRequestContext[Any, Any]
Fields = dict[str, Any]


class _Params(RequestParams):
    task_id: str
    input_responses: Fields = {}


class _Result(Result):
    model_config = ConfigDict(extra="allow")


def declared(capabilities: Any) -> bool:
    extensions = capabilities.get("extensions") if isinstance(capabilities, dict) else None
    return isinstance(extensions, dict) and EXTENSION in extensions


def serve_on(server: Server[Any], caller_of: Callable[[Context], Caller]) -> None:
    async def handle(answer: Callable[..., Awaitable[Fields | None]], context: Context, params: _Params) -> Any:
        if not declared((context.params or {}).get("_meta", {}).get(CLIENT_CAPABILITIES_META_KEY)):
            needed: Fields = {"requiredCapabilities": {"extensions": {EXTENSION: {}}}}
            raise MCPError(
                MISSING_REQUIRED_CLIENT_CAPABILITY, "The client has not declared the tasks extension.", needed
            )
        caller, call_id = caller_of(context), params.task_id.partition(".")[0]
        try:
            if not constant_time_compare(params.task_id, _task_id(call_id, caller)):
                raise NotFound(params.task_id)
            return (await answer(call_id, caller, params) or {}) | {"resultType": "complete"}
        except NotFound:
            raise MCPError(INVALID_PARAMS, "There is no such task.") from None
        except Refusal as refusal:
            raise MCPError(INTERNAL_ERROR, refusal.message, refusal.body()["error"]) from None

    server.extensions[EXTENSION] = {}
    for name, answer in (("tasks/get", _get), ("tasks/update", _update), ("tasks/cancel", _cancel)):
        server.add_method(Method(name, _Params, _Result, name_param="taskId"), partial(handle, answer))


async def created(answer: Answer, caller: Caller) -> Fields:
    """The result of `tools/call` for a call that is still running."""
    task = _task(await follow_up.standing(answer.call_id, caller), caller)
    return task | {"status": "working", "resultType": "task"}


async def _get(call_id: str, caller: Caller, params: _Params) -> Fields:
    standing = await follow_up.standing(call_id, caller)
    return without_surrogates(_task(standing, caller) | _state(standing, caller))


async def _update(call_id: str, caller: Caller, params: _Params) -> None:
    """A reply to a question that is no longer open is ignored."""
    await elicitation.pass_on(call_id, params.input_responses, caller)
    if confirmation := elicitation.for_user(await pipeline.lookup(call_id, caller)):
        reply = params.input_responses.get(elicitation.request_key(confirmation["call_id"]))
        if elicitation.is_answer(reply):
            follower = Follower(caller, Client(can_ask=True))
            await follower.start(partial(elicitation.decide, confirmation["call_id"], reply, caller))


async def _cancel(call_id: str, caller: Caller, params: _Params) -> None:
    """The extension lets a server acknowledge a cancellation that it cannot carry out."""
    with contextlib.suppress(Conflict, Forbidden):
        await cancelling.cancel_own(caller, call_id)


def _task_id(call_id: str, caller: Caller) -> str:
    """The call's id with a signature. Anyone who reads the log sees call ids, but only its caller may use a task."""
    return f"{call_id}.{encryption.fingerprint_json(['task', call_id, caller.agent, caller.user, caller.verified])}"


def _task(standing: Standing, caller: Caller) -> Fields:
    return {
        "taskId": _task_id(standing.answer.call_id, caller),
        "createdAt": standing.created_at.isoformat(),
        "lastUpdatedAt": standing.updated_at.isoformat(),
        "ttlMs": TTL_MS,
        "pollIntervalMs": POLL_INTERVAL_MS,
    }


def _state(standing: Standing, caller: Caller) -> Fields:
    answer, error = standing.answer, standing.answer.error
    if requests := elicitation.for_task(answer):
        return {"status": "input_required", "inputRequests": requests}
    if answer.status in (Status.RUNNING, Status.AWAITING_CONFIRMATION):
        message = error.message if error else _progress_text(answer.progress or Report())
        return {"status": "working"} | ({"statusMessage": message} if message else {})
    if error and error.code == "CANCELLED":
        return {"status": "cancelled", "statusMessage": f"{error.message} {error.action}"}
    # Where an action took effect or may have, the model must read that, so the task completes with an error result.
    if error and answer.status is Status.FAILED and standing.fault and not answer.acted:
        return {"status": "failed", "error": {"code": INTERNAL_ERROR, "message": error.message, "data": error.body()}}
    return {"status": "completed", "result": tools.result(answer, caller, answer.skill) | {"resultType": "complete"}}


def _progress_text(report: Report) -> str:
    numbers = "/".join(f"{number:.10g}" for number in (report.done, report.total) if number is not None)
    return f"{numbers if report.done is not None else ''} {report.message}".strip()
