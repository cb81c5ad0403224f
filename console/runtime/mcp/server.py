"""The MCP SDK's server, with the handlers for `tools/list` and `tools/call`."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from django.utils.crypto import salted_hmac
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, CallToolRequestParams, PaginatedRequestParams, SubscriptionsListenRequestParams
from msgspec import structs

from agents_app import background, pipeline
from agents_app.pipeline import Answer, CallRequest
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.tools import Tool
from console.runtime.mcp import elicitation, sign_in_links, skills, tasks, tools
from console.runtime.mcp.listening import listeners
from console.runtime.mcp.running_call import Client, Follower, Stream
from skills_app.core.budget import is_heavy
from skills_app.core.calls.trace_context import NO_TRACE, Trace, read_trace
from skills_app.core.calls.user_tokens import forwarded
from skills_app.core.calls.vocabulary import Caller, Channel, Status
from skills_app.core.errors import Forbidden, Invalid, NotFound, Refusal
from skills_app.offload import threads

CONTEXT = "agent-skills/context"
CREDENTIALS = "agent-skills/credentials"
IDEMPOTENCY_KEY = "agent-skills/idempotency-key"
# Longer than a call can be held, so that a late answer is told that its call has expired.
_STATE_LIFETIME_S = 90 * 24 * 3600
_COMPLETE = {"resultType": "complete"}


@dataclass(slots=True)
class Visit:
    """One MCP request: what the transport tells the handlers about it, and what they hand back to the transport."""

    caller: Caller
    client: Client = Client()  # noqa: RUF009
    trace: Trace = NO_TRACE
    cancellable: bool = False
    """True if the request goes through the SDK's HTTP layer, which cancels the handler when the client hangs up."""
    answer: Answer | None = None
    """Set once the call has been made, so that it is made only once."""
    stream: Stream | None = None
    """Set if the client can be sent progress or questions before the answer."""
    arguments: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    """This and `arguments` are set only if `bulk.py` has taken them out of a large message."""
    structured: Any = None
    """The result's `structuredContent`, before the SDK has rounded its long decimals."""
    listed: Sequence[Tool | tools.BuiltIn] = ()
    _follower: Follower | None = None

    def follower(self) -> Follower:
        self._follower = self._follower or Follower(self.caller, self.client)
        # The stream may be newer than the follower: `known_forms.py` makes the call first, and a stream is opened only
        # if the call turns out to need one.
        self._follower.stream = self.stream
        return self._follower


async def _list_tools(context: ServerRequestContext[Any, Any], params: PaginatedRequestParams) -> dict[str, Any]:
    visit = _visit(context)
    visit.listed = tools.listed(visit.caller)
    # A cached list would outlive a switch or a rollback.
    return {"tools": tools.entries(visit.listed), "ttlMs": 0, "cacheScope": "private", "resultType": "complete"}


async def _call_tool(context: ServerRequestContext[Any, Any], params: CallToolRequestParams) -> dict[str, Any]:
    visit, sent = _visit(context), context.params or {}
    if visit.answer:
        answer = visit.answer
    elif unfinished := await sign_in_links.unfinished(sent.get("inputResponses"), visit.caller):
        return tools.result(unfinished, visit.caller, params.name, context.protocol_version) | _COMPLETE
    elif params.request_state is None:
        answer = await make_call(visit, call_request(visit, params.name, sent))
    else:
        visit.caller = _with_credentials(visit.caller, sent.get("_meta") or {})
        answer = await _resume(visit, params.request_state, sent.get("inputResponses") or {})
    if answer.status in (Status.RUNNING, Status.AWAITING_CONFIRMATION):
        answer = await visit.follower().stay_with(answer)
    visit.answer = answer
    if sign_in_links.is_needed(answer) and sign_in_links.can_open(context):
        return sign_in_links.ask(answer, context.protocol_version)
    if visit.client.can_ask and not visit.client.asks_in_stream and (asking := elicitation.input_required(answer)):
        return asking
    if visit.client.has_tasks and answer.status is Status.RUNNING:
        with contextlib.suppress(Refusal):  # The call has been made, so the client must get an answer about it.
            return await tasks.created(answer, visit.caller)
    result = await _result_of(answer, visit.caller, params.name, context.protocol_version)
    if not visit.cancellable:  # The transport puts this back into the result, so the SDK need not copy it.
        visit.structured = result.pop("structuredContent", None)
    return result | _COMPLETE


async def _result_of(answer: Answer, caller: Caller, asked: str, revision: str) -> dict[str, Any]:
    if answer.files or is_heavy(answer.result):
        return await threads.in_thread(caller.agent, tools.result, answer, caller, asked, revision)
    return tools.result(answer, caller, asked, revision)


async def make_call(visit: Visit, request: CallRequest) -> Answer:
    if (visit.client.can_ask or visit.stream) and may_speak(visit.caller, request.skill):
        return await visit.follower().start(lambda watcher: tools.call(structs.replace(request, watcher=watcher)))
    return await (background.calls.shielded(tools.call(request)) if visit.cancellable else tools.call(request))


def may_speak(caller: Caller, name: Any) -> bool:
    """Whether the call may report progress or ask a question. An unknown name may, as `call_skill` runs any skill."""
    tool = snapshots.current.resolve(caller, name).tool if isinstance(name, str) else None
    return tool is None or tool.may_speak


async def _listen(context: ServerRequestContext[Any, Any], params: SubscriptionsListenRequestParams) -> Any:
    return await listeners.listen(_visit(context).caller, context, params)


def call_request(visit: Visit, name: str, sent: Any) -> CallRequest:
    """The context, credentials and idempotency key are in `_meta`, which the application sets and the model cannot."""
    meta = sent.get("_meta") or {}
    caller = _with_credentials(visit.caller, meta)
    given, key = visit.context or meta.get(CONTEXT), meta.get(IDEMPOTENCY_KEY)
    if caller.verified:  # A person controls their own client, so no application vouches for this context.
        given = None
    if not isinstance(given, dict | None) or not isinstance(key, str | None):
        raise MCPError(INVALID_PARAMS, f"In _meta, {CONTEXT} is an object and {IDEMPOTENCY_KEY} is text.")
    trace = read_trace(meta["traceparent"], meta.get("tracestate")) if "traceparent" in meta else NO_TRACE
    return CallRequest(
        structs.replace(caller, context=given) if given else caller,
        name,
        visit.arguments or sent.get("arguments"),
        key=key or None,
        channel=Channel.MCP,
        trace=trace if trace.parent else visit.trace,
        mcp_version=visit.client.revision,
    )


def _with_credentials(caller: Caller, meta: dict[str, Any]) -> Caller:
    if (sent := meta.get(CREDENTIALS)) is None:
        return caller
    try:
        return structs.replace(caller, credentials=forwarded(sent))
    except Invalid as refusal:
        raise MCPError(INVALID_PARAMS, refusal.message) from None


async def _resume(visit: Visit, state: str, replies: dict[str, Any]) -> Answer:
    """Continue a call with the user's replies. If there is none, the call still waits, and the user is asked again."""
    try:
        match state.split(":"):
            case [elicitation.QUESTION, call_id, this_round]:
                visit.follower().is_involved = True
                by_id = {f"{this_round}:{key}": reply for key, reply in replies.items()}
                await elicitation.pass_on(call_id, by_id, visit.caller)
                return await pipeline.lookup(call_id, visit.caller)
        if not elicitation.is_answer(reply := replies.get(elicitation.request_key(state))):
            return await pipeline.lookup(state, visit.caller)
        return await visit.follower().start(partial(elicitation.decide, state, reply, visit.caller))
    except (NotFound, Forbidden) as refusal:
        raise MCPError(INVALID_PARAMS, refusal.message) from None


def _visit(context: ServerRequestContext[Any, Any]) -> Visit:
    assert context.request is not None
    visit: Visit = context.request.scope["visit"]
    return visit


def _principal(context: ServerRequestContext[Any, Any]) -> str:
    caller = _visit(context).caller
    return f"{caller.agent}{'(verified)' if caller.verified else ''} {caller.user}"


def _state_boundary() -> RequestStateBoundary:
    """Middleware that ties a `requestState` to its tool, arguments, agent and user. Every worker has the same key."""
    key = salted_hmac("MCP request state", "", algorithm="sha256").digest()
    security = RequestStateSecurity(keys=[key], ttl=_STATE_LIFETIME_S, bind_principal=_principal)
    return RequestStateBoundary(security, default_audience="agent-skills")


# The SDK asks for a tool's schema only to check parameters that are repeated in headers. No listed tool has any.
server: Server[Any] = Server(
    "agent-skills", version=version("agent-skills-console"), get_tool_input_schema=lambda name: None
)
server.add_request_handler("tools/list", PaginatedRequestParams, _list_tools)
server.add_request_handler("tools/call", CallToolRequestParams, _call_tool)
server.add_request_handler("subscriptions/listen", SubscriptionsListenRequestParams, _listen)
for extension in (skills, tasks):
    extension.serve_on(server, lambda context: _visit(context).caller)
# The SDK's one default middleware opens a span for each request, which nothing here exports.
server.middleware[:] = [_state_boundary()]
