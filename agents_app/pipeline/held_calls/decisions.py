"""Approving or declining a held call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from agents_app import background, database
from agents_app.call_log.writing import statements
from agents_app.call_log.writing.records import State, as_json
from agents_app.models import Call
from agents_app.pipeline import access, as_user, errors, spans
from agents_app.pipeline.finish import log_call
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.logged_calls.stored import StoredCall
from agents_app.pipeline.long_calls.watchers import Watcher
from agents_app.pipeline.request import Answer
from agents_app.pipeline.results.answers import answer_for
from agents_app.pipeline.rows import state_row
from agents_app.pipeline.run import carry_out
from agents_app.pipeline.values import RUNNING, Ended, Outcome, Place, Stage, go_ahead
from agents_app.pipeline.workflow import Paused
from agents_app.snapshot.refresh import snapshots
from agents_app.snapshot.resolver import Snapshot
from skills_app import tracing
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.core.calls.vocabulary import Caller, Channel, Status
from skills_app.core.errors import Conflict, Forbidden
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.offload import threads


@dataclass(frozen=True)
class _Decision:
    approve: bool
    operator: str
    """Empty if the call's own user decided."""
    watcher: Watcher | None = None
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The user's tokens that came with the decision. They replace the call's, which may have expired by now."""


async def decide(actor: Actor, call_id: str, approve: bool) -> Answer:
    """Approve or decline a held call as an operator."""
    require(actor, Verb.DECIDE, Thing.CALL)
    snapshot, asked = await snapshots.fresh_for(None), await stored.fetch(call_id)
    await database.in_thread(require, actor, Verb.DECIDE, for_policy(asked))
    return stored.for_operators(await _decide(snapshot, asked, _Decision(approve, actor.name), None))


async def relay_decision(caller: Caller, call_id: str, approve: bool, watcher: Watcher | None = None) -> Answer:
    """Approve or decline a held call as its end user, whose answer the agent passes on."""
    snapshot, asked = await snapshots.fresh_for(caller), await stored.fetch(call_id, caller.agent)
    if asked.row["verified"] != caller.verified:
        raise stored.no_such_call()
    require(Actor.agent(caller.agent), Verb.RELAY_DECISION, for_policy(asked))
    return await _decide(
        snapshot, asked, _Decision(approve, operator="", credentials=caller.credentials, watcher=watcher), caller
    )


def for_policy(call: StoredCall) -> Call:
    return Call(id=call.row["id"], agent=call.row["agent"], skill=call.row["skill"], version=call.row["version"])


async def _decide(snapshot: Snapshot, asked: StoredCall, decision: _Decision, caller: Caller | None) -> Answer:
    """Returns the outermost call's answer, since approving a step lets its whole workflow continue.

    Repeating a decision changes nothing. If a workflow is held again at a later step, that step must be decided by
    its own id, so a retried request cannot approve a step that nobody has seen.
    """
    approve = decision.approve
    _check_decider(asked, decision, caller)
    _check_still_open(asked, approve, caller)
    outermost = await asked.outermost()
    if asked.undecided and outermost.waits_for(asked.confirmation["call_id"]):
        if resumed := await background.calls.shielded(_resume(snapshot, outermost, decision)):
            return resumed.answer
        asked = await stored.fetch(asked.row["id"])
        _check_still_open(asked, approve, caller)
        outermost = await asked.outermost()
    if caller and not await outermost.claim_for_client():
        outermost.answer.status = Status.RUNNING
    return await outermost.with_files()


def _check_decider(call: StoredCall, decision: _Decision, caller: Caller | None) -> None:
    if not call.confirmation:
        raise Conflict(Text("This call does not need confirmation."), code="NOT_HELD")
    needs_operator = call.confirmation["confirm_by"] == "operator" and not call.row["decided_by"]
    if caller and (needs_operator or Channel(call.row["channel"]).is_experiment):
        raise Forbidden(Text("Only an operator can confirm this call."), Text("Wait for the operator's decision."))
    if caller and call.row["user"] and jsontext.storable(caller.user) != call.row["user"]:
        raise Forbidden(Text("Only the call's own user can confirm it."), Text("Send the user that the call had."))
    # An operator may be the end user, by signing in or in the playground. Then another operator must approve.
    made_by = call.row["user"] if call.row["verified"] else call.row["operator"]
    if needs_operator and decision.approve and decision.operator and decision.operator == made_by:
        raise Forbidden(Text("You made this call, so another operator must approve it."), Text("Ask a colleague."))


def _check_still_open(call: StoredCall, approve: bool, caller: Caller | None) -> None:
    answer = call.answer
    declined = answer.error is not None and answer.error.code == errors.DECLINED.code
    if not approve and answer.status not in (Status.AWAITING_CONFIRMATION, Status.DECLINED, Status.REJECTED):
        raise Conflict(Text("This call was already approved."), code="ALREADY_DECIDED")
    if answer.status is Status.AWAITING_CONFIRMATION and not call.undecided and not (caller and approve):
        message = Text("This call was already approved, and now waits for {step}.", step=call.confirmation["call_id"])
        raise Conflict(message, Text("Decide that step by its own id."), code="ALREADY_DECIDED")
    if approve and declined and not caller:
        raise Conflict(Text("This call was already declined."), code="ALREADY_DECIDED")


async def _resume(
    snapshot: Snapshot, held: StoredCall, decision: _Decision, place: Place | None = None
) -> Ended | None:
    """Record the decision and act on it. Returns None if someone else decided first, or the call has just expired."""
    call = await held.revive(snapshot, place, decision.watcher)
    if decision.credentials:
        call = as_user.with_credentials(call, decision.credentials)
    progress = held.sealed.waiting.progress if held.sealed.waiting else None
    if progress:  # The decision is about a step, whose outcome will become the workflow's.
        outcome = RUNNING
    elif not decision.approve:
        outcome = Outcome(Status.DECLINED, errors.DECLINED)
    elif await access.still_allowed(snapshot, call):
        outcome = go_ahead(call)
    else:
        outcome = Outcome(Status.REJECTED, errors.CHANGED)
    answer = answer_for(call, outcome)
    as_row = partial(state_row, call, outcome, answer, handed=not decision.operator)
    state = await threads.finishing(call.budget, call.request.caller.agent, as_row)
    if not await _write_decision(held, state, decision, audited=bool(decision.operator) and not progress):
        return None
    if outcome is not RUNNING:
        log_call(call, answer, None)
        if tracing.tracer:
            spans.record(tracing.tracer, call, state)
        return Ended(call, outcome, answer)
    if not progress:
        return await carry_out(snapshot, call)
    resume_step = partial(_resume_step, snapshot, progress.held_step or "", decision)
    return await carry_out(snapshot, call, Paused(progress, held.row["duration_ms"] or 0, resume_step))


async def _resume_step(snapshot: Snapshot, call_id: str, decision: _Decision, place: Place) -> Stage:
    step = await stored.fetch(call_id)
    if step.answer.status is Status.AWAITING_CONFIRMATION and (
        resumed := await _resume(snapshot, step, decision, place)
    ):
        return resumed.call, resumed.outcome
    return place.workflow, Outcome(Status.DECLINED, errors.EXPIRED)


async def _write_decision(held: StoredCall, state: State, decision: _Decision, *, audited: bool) -> bool:
    parameters = {
        "id": held.row["id"],
        "seal_mark": held.seal_mark,
        "row": as_json([state]).decode(),
        "by": decision.operator or "user",
        "audited": audited,
        "action": "call.approve" if decision.approve else "call.decline",
        "before": jsontext.dumps({"status": held.row["status"]}),
        "after": jsontext.dumps({"status": state.status}),
    }
    return bool(await database.pool.query(statements.DECIDE, parameters))
