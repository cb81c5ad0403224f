"""Recording an operator's finding on whether an unknown action took effect, and updating its workflows to match."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from agents_app.call_log.queries import definitions
from agents_app.call_log.selectors import get_call
from agents_app.call_log.tables import following_moves
from agents_app.models import Call
from agents_app.pipeline import errors
from skills_app.accounts.actor import Actor
from skills_app.accounts.ownership import team_of
from skills_app.accounts.policy import Verb, require
from skills_app.core.calls.lifecycle import Event, allows
from skills_app.core.calls.vocabulary import CallError, Status
from skills_app.core.errors import Conflict
from skills_app.core.masking.masker import Masker
from skills_app.core.text import Text
from skills_app.models import AuditRecord, Version

MAX_NOTE_CHARS = 2000
_TOOK_EFFECT = "An operator found that the action took effect."


@transaction.atomic
def record_finding(actor: Actor, call_id: UUID | str, happened: bool, note: str = "") -> None:
    """Record whether an unknown action took effect. The id of a workflow or of its unknown step settles both."""
    call = lock(_call_to_decide(actor, call_id).id)
    while call and (step := Call.objects.filter(parent=call.id, status=Status.UNKNOWN).first()):
        call = step
    status = Status.OK if happened else Status.FAILED
    # While the request is still open, a finding of "it did not happen" can be corrected to "it happened".
    if not call or not allows(Event.FINDING, call.status, status) or (call.finding and not happened):
        raise Conflict(Text("The outcome of this call is already known."), code="ALREADY_KNOWN")
    note = Masker().text(note.strip())[:MAX_NOTE_CHARS]
    call.finding = {"by": actor.name, "happened": happened, "note": note, "at": timezone.now().isoformat()}
    call.save(update_fields=["finding"])
    follow_up(call)
    _audit(call, actor, "call.settle", before={"status": Status.UNKNOWN.value}, after={"status": status.value})


@transaction.atomic
def resolve_conflict(actor: Actor, call_id: UUID | str) -> None:
    """Mark a late answer that contradicts a finding as dealt with. The call keeps both the answer and the finding."""
    call = _call_to_decide(actor, call_id)
    if Call.objects.filter(id=call.id, disputed=True).update(disputed=False):
        _audit(call, actor, "call.conflict_resolved")


def _call_to_decide(actor: Actor, call_id: UUID | str) -> Call:
    call = get_call(actor, call_id)
    require(actor, Verb.SETTLE, call)
    return call


def lock(call_id: UUID | str) -> Call | None:
    """Lock the call's workflows, outermost first, and then the call. The fixed order prevents deadlocks."""
    if parent := Call.objects.filter(id=call_id).values_list("parent", flat=True).first():
        lock(parent)
    return following_moves(Call.objects.select_for_update().filter(id=call_id).first)


def follow_up(call: Call) -> None:
    """Apply the call's finding, if it has one, and update each workflow that stopped at this call."""
    if call.status == Status.UNKNOWN and call.finding:
        _apply_finding(call, call.finding)
    _update_workflows(call)


def follow_up_overdue() -> None:
    """The sweeper calls this for the two cases in which nothing else calls `follow_up`.

    One is a call that has a finding, and whose request has since closed. The other is a step whose late answer came
    just before its workflow was recorded as unknown.
    """
    unknown = Call.objects.filter(status=Status.UNKNOWN)
    closed = unknown.filter(finding__isnull=False, open_until__lt=Now())
    answered = Call.objects.filter(late_answer__isnull=False, presumed=False).exclude(status=Status.UNKNOWN)
    stale = unknown.filter(Exists(answered.filter(parent=OuterRef("id"))), presumed=False).values("id")
    for calls in (closed, answered.filter(parent__in=stale)):
        for call_id in calls.order_by("-id").values_list("id", flat=True):  # Steps come before their workflows.
            with transaction.atomic():
                if call := lock(call_id):
                    follow_up(call)


def _apply_finding(call: Call, finding: dict[str, Any]) -> None:
    """A finding of no effect does not fail the call while its request is open, since the effect may still come."""
    if finding["happened"]:
        _set_presumed_status(call, Status.OK, None, f"{_TOOK_EFFECT} {finding['note']}")
    elif call.open_until and call.open_until > timezone.now():
        _set_presumed_status(call, Status.UNKNOWN, errors.STILL_OPEN, finding["note"])
    else:
        _set_presumed_status(call, Status.FAILED, errors.NOT_DONE, f"{errors.NOT_DONE.message} {finding['note']}")


def _update_workflows(call: Call) -> None:
    without_answer = Call.objects.filter(Q(status=Status.UNKNOWN) | Q(presumed=True))
    workflow = without_answer.filter(id=call.parent).first() if call.parent else None
    if workflow and not Call.objects.filter(parent=workflow.id, id__gt=call.id).exists():
        _take_outcome_from_step(workflow, call)
        _update_workflows(workflow)


def _take_outcome_from_step(workflow: Call, step: Call) -> None:
    """Give a workflow the outcome of the step at which it stopped. Later steps never run, even if that one worked."""
    index, status, acted = step.step or 0, Status(step.status), _actions_done(workflow)
    workflow.finding, workflow.open_until = step.finding, step.open_until
    definition = definitions(Version.objects.all(), [workflow]).get(workflow.id)
    note = " ".join(step.notes or []) if step.presumed else ""
    if status is Status.OK and definition and index == len(definition.steps) - 1:
        _set_presumed_status(
            workflow, Status.OK, None, note or "Its last step answered late, so there is no result to show."
        )
        return
    error = (
        CallError(**step.error) if step.error else CallError("INTERRUPTED", "It took effect, but no later step ran.")
    )
    if status is not Status.UNKNOWN:
        status, error = Status.FAILED, replace(error, action=error.action or errors.TELL)
    error = errors.after_actions(errors.at_step(error, index, step.skill), acted, uncertain=status is Status.UNKNOWN)
    _set_presumed_status(workflow, status, error, note)


def _actions_done(workflow: Call) -> list[str]:
    done = []
    for step in Call.objects.filter(parent=workflow.id, is_action=True).order_by("id").only("skill", "status"):
        if Call.objects.filter(parent=step.id).exists():
            done += _actions_done(step)
        elif step.status == Status.OK:
            done.append(step.skill)
    return done


def _set_presumed_status(call: Call, status: Status, error: CallError | None, note: str) -> None:
    call.status, call.presumed, call.fault = status, True, status is not Status.OK
    call.error_code, call.error = (error.code, error.body()) if error else ("", None)
    call.notes, call.finished_at = [note.strip()] if note.strip() else None, timezone.now()
    changed = ["status", "presumed", "fault", "error_code", "error", "notes", "finished_at", "finding", "open_until"]
    call.save(update_fields=changed)


def _audit(call: Call, actor: Actor, action: str, **change: object) -> None:
    team = "" if call.version else team_of(call)  # Any team may later give a temporary skill's name to a skill.
    about = {"skill": call.skill, "team": team, "target": str(call.id)}
    AuditRecord.objects.create(actor=actor.name, action=action, **about, **change)
