"""Approving or declining a held call."""

from dataclasses import dataclass, replace

from msgspec import structs

from agents_app import background
from agents_app.live import snapshots
from agents_app.pipeline import outcomes, stored
from agents_app.pipeline.flight import Flight
from agents_app.pipeline.messages import Answer
from agents_app.pipeline.rows import state_row
from agents_app.pipeline.run import carry_out
from agents_app.pipeline.stored import StoredCall
from agents_app.pipeline.versions import resolve_pinned
from agents_app.snapshot import Snapshot
from skills_app.core.call import Caller, Status
from skills_app.core.errors import Conflict, Forbidden
from skills_app.core.jsontext import storable
from skills_app.core.text import Text

# A new version that differs only in these runs a call just as the approved one would.
_WORDING = {"title", "description", "group", "core", "tags", "examples", "instructions", "extra"}


@dataclass(frozen=True)
class _Decision:
    approve: bool
    by: str
    operator: str
    withdrawn: bool = False
    """Whether the call, or a workflow around it, is no longer allowed."""


async def decide(call_id: str, approve: bool, *, caller: Caller | None = None, operator: str = "") -> Answer:
    """Decide as the call's user, relayed by `caller`, or as an operator. Repeating a decision changes nothing.

    An id answers one question, so that a retry cannot approve a workflow's next step unseen; that step has an id
    of its own. The answer is that of the outermost call, since approving a step lets its whole workflow go on.
    """
    snapshot = await snapshots.fresh_for(caller)
    asked = await stored.fetch(call_id, caller.agent if caller else None)
    _check(asked, approve, caller)
    outermost = await asked.outermost()
    if asked.undecided and outermost.waits_for(asked.confirmation["call_id"]):
        decision = _Decision(approve, operator or "user", operator)
        if flight := await background.calls.shielded(_resume(snapshot, outermost, decision)):
            return flight.answer
        asked = await stored.fetch(call_id)
        _check(asked, approve, caller)
        outermost = await asked.outermost()
    if caller and not await outermost.hand_over():
        outermost.answer.status = Status.RUNNING
    return outermost.answer


def _check(call: StoredCall, approve: bool, caller: Caller | None) -> None:
    if not call.confirmation:
        raise Conflict(Text("This call does not need confirmation."), code="NOT_HELD")
    for_operators = call.confirmation["confirm_by"] == "operator" and not call.row["decided_by"]
    if caller and (for_operators or call.row["channel"] == "playground"):
        raise Forbidden(Text("Only an operator can confirm this call."), Text("Wait for the operator's decision."))
    if caller and call.row["user"] and storable(caller.user) != call.row["user"]:
        raise Forbidden(Text("Only the call's own user can confirm it."), Text("Send the user that the call had."))
    answer = call.answer
    declined = answer.error is not None and answer.error.code == outcomes.DECLINED.code
    if not approve and answer.status not in (Status.AWAITING_CONFIRMATION, Status.DECLINED, Status.REJECTED):
        raise Conflict(Text("This call was already approved."), code="ALREADY_DECIDED")
    if answer.status is Status.AWAITING_CONFIRMATION and not call.undecided and not (caller and approve):
        message = Text("This call was already approved, and now waits for {step}.", step=call.confirmation["call_id"])
        raise Conflict(message, Text("Decide that step by its own id."), code="ALREADY_DECIDED")
    if approve and declined and not caller:
        raise Conflict(Text("This call was already declined."), code="ALREADY_DECIDED")


async def _resume(snapshot: Snapshot, call: StoredCall, decision: _Decision) -> Flight | None:
    """None if someone else decided first, or the wait has just expired."""
    flight = await call.revive(snapshot)
    decision = replace(decision, withdrawn=decision.withdrawn or not await _still_allowed(snapshot, flight))
    held_step = flight.progress.held_step if flight.progress else None
    flight.decided_by, flight.handed = decision.by, not decision.operator
    if held_step or (decision.approve and not decision.withdrawn):
        flight.go_ahead()
    elif decision.approve:
        flight.end(Status.REJECTED, outcomes.CHANGED)
    else:
        flight.end(Status.DECLINED, outcomes.DECLINED)
    action = "call.approve" if decision.approve else "call.decline"
    if not await call.swap(state_row(flight), "" if held_step else decision.operator, action):
        return None

    async def resume_step() -> Flight:
        step = await stored.fetch(held_step or "")
        resumed = (
            await _resume(snapshot, step, decision) if step.answer.status is Status.AWAITING_CONFIRMATION else None
        )
        expired = structs.replace(step.answer, status=Status.DECLINED, error=outcomes.EXPIRED)
        return resumed or structs.replace(flight, answer=expired)

    await carry_out(snapshot, flight, resume_step if held_step else None)
    return flight


async def _still_allowed(snapshot: Snapshot, flight: Flight) -> bool:
    caller, approved = flight.request.caller, flight.tool
    assert approved is not None
    if not snapshot.agents[caller.agent].enabled:
        return False
    if flight.request.channel == "playground":
        return snapshot.resolve(caller, approved.name).reason in ("", "unpublished")
    if flight.parent or flight.progress:
        return (await resolve_pinned(snapshot, caller, approved.name, approved.number)).tool is not None
    now = snapshot.resolve(caller, approved.name).tool
    return (
        now is not None
        and now.bundle == approved.bundle
        and now.definition.model_dump(exclude=_WORDING) == approved.definition.model_dump(exclude=_WORDING)
    )
