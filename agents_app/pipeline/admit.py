"""The stages before anything runs: resolve, precheck, and decide whether a person must confirm."""

import time
from typing import NamedTuple

from agents_app import database
from agents_app.call_log.ids import new_id
from agents_app.live import bad_key
from agents_app.pipeline import confirmation, outcomes
from agents_app.pipeline.flight import Flight, Scope
from agents_app.pipeline.messages import Answer, CallRequest
from agents_app.pipeline.versions import built_in, exact_tool, redactor_for, resolve_pinned
from agents_app.snapshot import Resolution, Snapshot
from agents_app.tools import Tool
from skills_app.core import jsontext
from skills_app.core.call import Caller, Status
from skills_app.core.workflows import MAX_NESTING, inputs

_CAUSES = {
    "unknown": "There is no such skill.",
    "archived": "The skill is archived.",
    "off": "The skill is switched off.",
    "not_allowed": "The agent is not on the skill's allowlist.",
    "unpublished": "The skill has no version for this caller.",
    "client_run": "An MCP client cannot run a client-run skill.",
}

_SUCCEEDED = """
    SELECT name FROM unnest(%s::text[]) AS name WHERE EXISTS (
        SELECT FROM agents_app_call
        WHERE conversation <> '' AND conversation = %s AND skill = name AND agent = %s AND status = 'ok'
            AND (channel <> 'playground' OR channel = %s)
    )
"""


class StepOf(NamedTuple):
    workflow: Flight
    index_: int


async def admit(snapshot: Snapshot, request: CallRequest, within: StepOf | None) -> Flight:
    """A flight whose status says what happens next. Nothing has been written or run."""
    caller = request.caller
    if caller.key_digest and not within and snapshot.agent_of(caller.key_digest) is None:
        raise bad_key()
    resolution = await _resolve(snapshot, request, within)
    flight = _begin(snapshot, request, resolution, within)
    if flight.tool is None:
        _keep_arguments_searchable(flight)
        flight.refuse(outcomes.unavailable(request.skill), _CAUSES[resolution.reason])
        return flight
    _precheck(flight, flight.tool)
    if flight.answer.status is Status.RUNNING and flight.definition.requires:
        await _check_prerequisites(flight)
    if flight.answer.status is Status.RUNNING:
        if confirmation.needed(flight):
            confirmation.hold(flight)
        else:
            flight.go_ahead()
    return flight


async def _resolve(snapshot: Snapshot, request: CallRequest, within: StepOf | None) -> Resolution:
    caller, name = request.caller, request.skill
    if within and within.workflow.scope:
        return await resolve_pinned(snapshot, caller, name, within.workflow.scope.versions.get(name))
    resolution = snapshot.resolve(caller, name)
    if request.version is not None and resolution.reason in ("", "unpublished"):
        tool = await exact_tool(snapshot, name, request.version)
        return Resolution(tool, "" if tool else "unpublished")
    if request.channel == "mcp" and resolution.tool and resolution.tool.definition.client_run:
        return Resolution(None, "client_run")
    if resolution.reason == "unknown" and (tool := built_in(snapshot, caller, name)):
        return Resolution(tool)
    return resolution


def _begin(snapshot: Snapshot, request: CallRequest, resolution: Resolution, within: StepOf | None) -> Flight:
    now, tool = time.time(), resolution.tool
    scope = within.workflow.scope if within else None
    if scope is None and tool and tool.definition.steps:
        scope = _plan(snapshot, request.caller, tool)
    # Whatever stopped the call, the skill's `sensitive` paths must stay out of the log.
    known = snapshot.skills.get(request.skill)
    masking = [tool] if tool else known.tools if known else []
    answer = Answer(new_id(now), request.id, request.skill, tool.number if tool else None)
    flight = Flight(request, answer, now, redactor_for(snapshot, masking, scope), tool, resolution.arm, scope=scope)
    flight.precheck = {"verdict": "passed", "repairs": [], "problems": []}
    flight.time_left_s = tool.definition.timeout_s if tool else 0
    if within:
        flight.parent, flight.step = within.workflow.answer.call_id, within.index_
        flight.time_left_s = min(flight.time_left_s, within.workflow.time_left_s)
        flight.depth = within.workflow.depth + 1
    return flight


def _plan(snapshot: Snapshot, caller: Caller, workflow: Tool) -> Scope:
    """Fix the version of every step, nested ones too, and gather what they keep out of the log."""
    scope = Scope(sensitive=list(workflow.definition.sensitive))
    steps = workflow.definition.steps
    for _ in range(MAX_NESTING + 1):
        nested = []
        for step in steps:
            skill = snapshot.skills.get(step.skill)
            if skill is None or (tool := skill.choose(caller).tool) is None:
                continue
            mapping, sensitive = inputs(step, tool.definition), tool.definition.sensitive
            heads = (path.partition(".") for path in sensitive)
            scope.sensitive += [*sensitive, *(mapping[a] + dot + b for a, dot, b in heads if a in mapping)]
            if step.skill not in scope.versions:
                scope.versions[step.skill] = tool.number
                nested += tool.definition.steps
        steps = nested
    return scope


def _precheck(flight: Flight, tool: Tool) -> None:
    checked = tool.prechecker.check(flight.request.arguments, flight.request.caller)
    flight.take_arguments(checked.arguments)
    flight.answer.notes = checked.notes
    flight.precheck |= {"repairs": checked.repairs, "problems": checked.problems}
    if checked.status:
        flight.precheck["verdict"] = checked.status.value
        flight.end(checked.status, checked.error)
    elif checked.repairs:
        flight.precheck["verdict"] = "repaired"


def _keep_arguments_searchable(flight: Flight) -> None:
    try:
        arguments = jsontext.loads(flight.request.raw_arguments)
    except ValueError:
        return
    if isinstance(arguments, dict):
        flight.take_arguments(arguments)


async def _check_prerequisites(flight: Flight) -> None:
    caller = flight.request.caller
    met = set(flight.scope.succeeded if flight.scope else ())
    if caller.conversation:
        wanted = [
            flight.definition.requires,
            jsontext.storable(caller.conversation),
            caller.agent,
            flight.request.channel,
        ]
        met.update(row["name"] for row in await database.pool.query(_SUCCEEDED, wanted))
    if missing := [name for name in flight.definition.requires if name not in met]:
        flight.refuse(outcomes.prerequisite(missing, bool(caller.conversation)))
