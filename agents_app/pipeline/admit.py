"""The stages before anything runs: resolve, precheck, and decide whether a person must confirm."""

import time
from typing import Any

from msgspec import Struct, structs

from agents_app import database
from agents_app.call_log.ids import new_id
from agents_app.call_log.tables import CALLS
from agents_app.call_log.writing.statements import is_experiment
from agents_app.pipeline import access, as_user, errors
from agents_app.pipeline.held_calls import confirmation
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.masking import hidden_values
from agents_app.pipeline.request import CallRequest
from agents_app.pipeline.values import RUNNING, CheckedCall, Outcome, Place, Scope, go_ahead
from agents_app.snapshot import credentials
from agents_app.snapshot.reading import only_reads
from agents_app.snapshot.resolver import Resolution, Snapshot
from agents_app.snapshot.tools import Tool
from skills_app import tracing
from skills_app.core.budget import Budget
from skills_app.core.calls.findings import finding
from skills_app.core.calls.precheck import Precheck
from skills_app.core.calls.vocabulary import Caller, CallError, Channel, Status
from skills_app.core.definition.fields import LONG_S, MAX_TIMEOUT_S
from skills_app.core.definition.workflows import MAX_NESTING, inputs
from skills_app.core.masking.masker import Masker
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.offload import threads

# Why a skill was unavailable. The cause goes in the call log, and is never told to the model.
_WHY_UNAVAILABLE = {
    "unknown": Text("There is no such skill."),
    "archived": Text("The skill is archived."),
    "off": Text("The skill is switched off."),
    "not_allowed": Text("The agent is not on the skill's allowlist."),
    "unpublished": Text("The skill has no version for this caller."),
    "client_run": Text("An MCP client cannot run a client-run skill."),
    "missing_step": Text("A step of the workflow is archived, off or not allowed to the agent."),
}
_WITHDRAWN = Text("The workflow or its agent was switched off, or lost its access, while it ran.")

_SUCCEEDED = f"""
    SELECT name FROM unnest(%s::text[]) AS name WHERE EXISTS (
        SELECT FROM {CALLS}
        WHERE conversation <> '' AND conversation = %s AND skill = name AND agent = %s AND status = 'ok'
            AND (%s OR NOT {is_experiment("channel")})
    )
"""


class Admission(Struct, frozen=True):
    """A checked call, and whether it is to run, wait or be refused. Nothing has been logged or run yet."""

    call: CheckedCall
    outcome: Outcome
    precheck: dict[str, Any] | None = None
    """The precheck's verdict, repairs and problems for the log. None if the arguments passed unchanged."""
    arm: str = ""
    cleared_by: Masker | None = None
    """A masker that has searched the arguments and found nothing to mask, so that it need not search them again."""
    uses_key: bool = True
    """False if the call only lacks its user's token. Its Idempotency-Key then stays free for the next attempt."""

    def refused(self, error: CallError, cause: str = "") -> "Admission":
        """The same call, rejected. The agent gets `error`, and only the log shows `cause`."""
        problems = [finding("", cause or error.message)]
        precheck = (self.precheck or {"repairs": []}) | {"verdict": "rejected", "problems": problems}
        return Admission(self.call, Outcome(Status.REJECTED, error), precheck, self.arm)


async def admit(
    snapshot: Snapshot, request: CallRequest, place: Place | None = None, budget: Budget | None = None
) -> Admission:
    if tracing.tracer and not request.trace.parent and not place:
        request.trace = tracing.tracer.new_trace()
    if not place:
        await credentials.require(snapshot, request.caller)
    resolution = await access.resolve(snapshot, request, place)
    budget, agent = budget or (place.workflow.budget if place else Budget()), request.caller.agent
    sent = (request.arguments, request.caller.context) if request.caller.context else request.arguments
    admission = await threads.within(budget, agent, sent, _precheck, snapshot, request, resolution, place, budget)
    call = admission.call
    if call.tool is None:
        return admission.refused(errors.unavailable(request.skill), _WHY_UNAVAILABLE[resolution.reason])
    if place and not await access.still_allowed(snapshot, place.workflow, under_way=True):
        return admission.refused(errors.CHANGED, _WITHDRAWN)
    if request.version is not None and await access.barred_by_gate(snapshot, call):
        return admission.refused(errors.GATED)
    if admission.outcome is not RUNNING:
        return admission
    definition = call.tool.definition
    if definition.requires and (missing := await _missing_prerequisites(call)):
        return admission.refused(errors.prerequisite(missing, bool(request.caller.conversation)))
    outcome = go_ahead(call)
    if confirmation.may_be_needed(call):
        outcome = await threads.within(budget, agent, None, confirmation.hold_or_go_ahead, snapshot, call)
    if request.channel is Channel.REPLAY and (outcome.question or not only_reads(snapshot, call.tool)):
        return admission.refused(errors.NOT_REPEATED)
    if as_user.may_apply(snapshot, definition) and (refusal := await as_user.refusal(snapshot, call)):
        # If an earlier call used this key, it may have run. The agent must then get its answer, and not this refusal.
        uses_key = bool(request.key and await stored.first_uses([request]))
        return structs.replace(admission, outcome=refusal, uses_key=uses_key)
    return admission if outcome is RUNNING else structs.replace(admission, outcome=outcome)


def _precheck(
    snapshot: Snapshot, request: CallRequest, resolution: Resolution, place: Place | None, budget: Budget
) -> Admission:
    tool, arm = resolution.tool, resolution.arm
    checked = tool.prechecker.check(request.arguments, request.caller) if tool else _unchecked(request)
    time_left_s = tool.definition.timeout_s if tool else 0
    if tool and tool.definition.steps:
        time_left_s = _time_limit(snapshot, request.caller, tool)
    is_long = (
        place.workflow.is_long if place else bool(time_left_s > LONG_S and tool and not tool.definition.client_run)
    )
    if place:
        scope, time_left_s = place.workflow.scope, min(time_left_s, place.workflow.time_left_s)
    else:
        scope = _plan_workflow(snapshot, request.caller, tool) if tool and tool.definition.steps else None
    masker = hidden_values.masker_for(snapshot, request, tool, scope, place)
    masker, is_clear = hidden_values.learn_from_request(masker, request, checked)
    cleared_by = masker if is_clear else None
    now = time.time()
    arguments, notes = checked.arguments, checked.notes
    call = CheckedCall(
        new_id(now),
        now,
        request,
        tool,
        masker,
        arguments,
        notes,
        time_left_s,
        scope,
        place,
        budget=budget,
        is_long=is_long,
    )
    if not checked.status and not checked.repairs:
        return Admission(call, RUNNING, None, arm, cleared_by)
    verdict = checked.status.value if checked.status else "repaired"
    precheck = {"verdict": verdict, "repairs": checked.repairs, "problems": checked.problems}
    outcome = Outcome(checked.status, checked.error) if checked.status else RUNNING
    return Admission(call, outcome, precheck, arm, cleared_by)


def _unchecked(request: CallRequest) -> Precheck:
    """There is no version to check the arguments against. They are still parsed, for the log to search and mask."""
    arguments = jsontext.json_or_text(request.raw_arguments, jsontext.MAX_SENT_VALUES)
    return Precheck(Status.REJECTED, arguments if isinstance(arguments, dict) else None)


def _time_limit(snapshot: Snapshot, caller: Caller, tool: Tool, depth: int = 0) -> float:
    """Unless a workflow has a long timeout of its own, each long step adds its time to the workflow's."""
    own = tool.definition.timeout_s
    if own > LONG_S or depth > MAX_NESTING:
        return own
    steps = (snapshot.resolve(caller, step.skill).tool for step in tool.definition.steps)
    limits = (_time_limit(snapshot, caller, step, depth + 1) for step in steps if step)
    return min(own + sum(limit for limit in limits if limit > LONG_S), MAX_TIMEOUT_S)


def _plan_workflow(snapshot: Snapshot, caller: Caller, workflow: Tool) -> Scope:
    """Choose the version of every step, including nested ones, and collect their `sensitive` paths."""
    scope = Scope(sensitive=list(workflow.definition.sensitive))
    steps = workflow.definition.steps
    for _ in range(MAX_NESTING + 1):
        nested = []
        for step in steps:
            skill = snapshot.skills.get(step.skill)
            if skill is None or (tool := skill.choose(caller).tool) is None:
                continue
            mapping = inputs(step, tool.definition)
            for path in tool.definition.sensitive:
                parameter, dot, rest = path.partition(".")
                scope.sensitive.append(path)
                if parameter in mapping:  # In the workflow's own row, the same value has the variable's name.
                    scope.sensitive.append(mapping[parameter] + dot + rest)
            if step.skill not in scope.versions:
                scope.versions[step.skill] = tool.number
                nested += tool.definition.steps
        steps = nested
    return scope


async def _missing_prerequisites(call: CheckedCall) -> list[str]:
    caller, required = call.request.caller, call.definition.requires
    met = set(call.scope.succeeded if call.scope else ())
    if caller.conversation:
        wanted = [required, caller.conversation, caller.agent, call.request.channel.is_experiment]
        met.update(row["name"] for row in await database.pool.query(_SUCCEEDED, wanted))
    return [name for name in required if name not in met]
