"""A call's span, by OpenTelemetry's conventions for generative AI.

The span is made when the call ends, from the data that goes into the log. It is therefore masked like the log, and a
call has only one span even if it was held or moved to another worker.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from agents_app.call_log.writing.records import State
from agents_app.pipeline.rows import MAX_NAME_CHARS
from agents_app.pipeline.values import CheckedCall
from agents_app.snapshot.refresh import snapshots
from skills_app import tracing
from skills_app.core.calls.trace_context import Trace
from skills_app.core.calls.vocabulary import Channel, Status
from skills_app.core.values import jsontext
from skills_app.core.values.names import TEAM_PREFIX

if TYPE_CHECKING:
    from skills_app.tracing.sdk import Attributes, Tracer

_ERRORS = (Status.REJECTED, Status.FAILED, Status.UNKNOWN)
_MAX_SHORT_CHARS = 500


def record(tracer: Tracer, call: CheckedCall, state: State) -> None:
    # A call has no trace if it was held, or queued, while tracing was off.
    if state.status in (Status.AWAITING_CONFIRMATION, Status.RUNNING) or not call.request.trace.parent:
        return
    # Leave an unknown skill's name out. A model may make up any name, and each would become a new kind of span.
    name = f"execute_tool {call.request.skill}" if call.tool else "execute_tool"
    with tracer.span(name, _parent(tracer, call), _attributes(call, state), call_id=call.id, at=call.at) as span:
        if state.status in _ERRORS:
            span.fail(state.error_code or state.status)
        if tracer.shows_content:
            span.add({"gen_ai.tool.call.arguments": _masked_arguments(call), "gen_ai.tool.call.result": state.result})


def _parent(tracer: Tracer, call: CheckedCall) -> Trace:
    """A step belongs to its workflow, and a rescue or a retest to the first attempt."""
    outer = call.attempt_of or (call.place and call.place.workflow.id)
    return tracer.within(call.request.trace, outer) if outer else call.request.trace


def _attributes(call: CheckedCall, state: State) -> Attributes:
    request, definition = call.request, call.definition if call.tool else None
    is_mcp = request.channel is Channel.MCP and not call.place and not call.attempt_of
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": request.skill[:MAX_NAME_CHARS],
        "gen_ai.tool.type": ("function" if definition.client_run else "extension") if definition else None,
        "gen_ai.tool.description": definition.description[:_MAX_SHORT_CHARS] if definition else None,
        "gen_ai.tool.call.id": request.id and request.id[:_MAX_SHORT_CHARS],
        **tracing.origin(request.caller),
        "mcp.method.name": "tools/call" if is_mcp else None,
        "mcp.protocol.version": request.mcp_version if is_mcp else None,
        "agent_skills.call.id": call.id,
        "agent_skills.call.status": state.status,
        "agent_skills.call.channel": request.channel.value,
        "agent_skills.call.was_held": call.was_decided or None,
        "agent_skills.skill.version": call.tool.number if call.tool else None,
        "agent_skills.team": snapshots.current.team_entry(request.caller.agent).removeprefix(TEAM_PREFIX),
    }


def _masked_arguments(call: CheckedCall) -> str:
    if call.arguments is None:
        return call.masker.text(call.request.raw_arguments)
    return jsontext.dumps(call.masker.value(call.arguments))
