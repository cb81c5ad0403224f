"""One call's page, and its buttons: cancelling a long call, and recording what became of an unknown action."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING
from uuid import UUID

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app import pipeline
from agents_app.approvals.selectors import can_reveal
from agents_app.call_log import files, selectors
from agents_app.call_log.progress import progress_of
from agents_app.pipeline.long_calls import cancelling
from console.shared import call_files
from console.shared.access import about, actor
from console.web.display.call_stages import stages
from console.web.display.context import flags
from console.web.forms.fields import explain
from console.web.responses import reload_page, render
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.core.calls.vocabulary import Channel, Status
from skills_app.core.definition.fields import Definition, Step
from skills_app.core.errors import Conflict

if TYPE_CHECKING:
    from agents_app.models import Call


@dataclass(frozen=True)
class WorkflowStep:
    """One step of a workflow, and its call if it made one."""

    step: Step
    call: Call | None
    skipped: bool
    rescued: Call | None
    """The candidate's failed attempt, if `call` is the rescue that answered in its place."""

    @property
    def stopped(self) -> bool:
        return bool(self.call and self.call.error_code and self.call.status != Status.AWAITING_CONFIRMATION)


@about(Thing.CALL)
def call_page(request: HttpRequest, call_id: UUID) -> HttpResponse:
    who = actor(request)
    row = selectors.get_call(who, call_id)
    definition = selectors.definitions_of(who, [row]).get(row.id)
    attempts = selectors.attempts_of(who, row)
    answered = _attempt_that_answered(attempts) if attempts else None
    context = stages(row) | {
        "attempts": attempts,
        "files": files.listed(who, row),
        "answered": answered,
        "unseen": row.channel == Channel.REPLAY or (answered is not None and answered != row),
        "deadline": row.deadline,
        "progress": progress_of(who, row),
        "still_open": bool(row.open_until and row.open_until > timezone.now()),
        "is_action": row.is_action,
        "arm": row.arm,
        "definition": definition,
        "chain": _workflow_steps(who, row, definition) if definition else [],
        "held": selectors.is_held(who, row),
        "can_reveal": can_reveal(who, row, definition),
        "may": flags(who) | _rights_on(who, row),
    }
    return render(request, "calls/call.html", context)


@about(Thing.CALL)
def call_progress(request: HttpRequest, call_id: UUID) -> HttpResponse:
    """The call's page polls this every second. Once the call no longer runs in the background, the page reloads."""
    who = actor(request)
    if progress := progress_of(who, selectors.get_call(who, call_id)):
        return render(request, "calls/progress.html", {"progress": progress})
    return reload_page()


@about(Thing.CALL, read=Verb.SETTLE, write=Verb.SETTLE)
@require_POST
def cancel(request: HttpRequest, call_id: UUID) -> HttpResponse:
    try:
        answer = async_to_sync(cancelling.cancel)(actor(request), str(call_id))
    except Conflict as conflict:
        messages.warning(request, explain(conflict))
        return redirect("call", call_id)
    if answer.status is Status.RUNNING:
        messages.success(request, _("The call will stop as soon as a background worker reaches it."))
    elif answer.error and answer.error.code in ("CANCELLED", "DECLINED"):
        messages.success(request, _("The call is cancelled."))
    else:
        messages.warning(request, _("The call had already ended."))
    return redirect("call", call_id)


@about(Thing.CALL, read=Verb.SETTLE, write=Verb.SETTLE)
@require_POST
def settle(request: HttpRequest, call_id: UUID) -> HttpResponse:
    happened = request.POST.get("happened") == "true"
    pipeline.record_finding(actor(request), call_id, happened, request.POST.get("note", ""))
    messages.success(request, _("Your finding is recorded."))
    return redirect("call", call_id)


@about(Thing.CALL, read=Verb.SETTLE, write=Verb.SETTLE)
@require_POST
def resolve_conflict(request: HttpRequest, call_id: UUID) -> HttpResponse:
    pipeline.resolve_conflict(actor(request), call_id)
    messages.success(request, _("The conflict is marked as dealt with."))
    return redirect("call", call_id)


@about(Thing.CALL, read=Verb.DECIDE)  # An approver must be able to read the files of a held call.
def call_file(request: HttpRequest, call_id: UUID, number: int) -> HttpResponse:
    return call_files.response(actor(request), call_id, number)


def _rights_on(who: Actor, call: Call) -> dict[str, bool]:
    """What the person may do with this call. The skill's team and the agent's team may have different rights."""
    verbs = (Verb.READ_PAYLOADS, Verb.DECIDE, Verb.SETTLE)
    return {f"{verb.name.lower()}_call": may(who, verb, call) for verb in verbs}


def _attempt_that_answered(attempts: list[Call]) -> Call:
    """The attempt whose answer was used."""
    first = attempts[0]
    rescues = (each for each in attempts if each.is_rescue and each.status == Status.OK)
    return next(rescues, first) if first.status == Status.FAILED else first


def _workflow_steps(who: Actor, workflow: Call, definition: Definition) -> list[WorkflowStep]:
    calls = selectors.steps_of(who, workflow) if definition.steps else []
    first = {call.step or 0: call for call in calls if not call.attempt_of}
    # A rescue starts early if the candidate is slow, and is not used if the candidate then succeeds.
    failed = {call.id for call in first.values() if call.status == Status.FAILED}
    rescues = {call.step or 0: call for call in calls if call.attempt_of in failed and call.status == Status.OK}
    made = first | rescues
    reached = len(definition.steps) if workflow.status == Status.OK else max(made, default=0)
    return [
        WorkflowStep(
            step,
            made.get(n),
            skipped=bool(step.when) and n not in made and n < reached,
            rescued=first[n] if n in rescues else None,
        )
        for n, step in enumerate(definition.steps)
    ]


urlpatterns = [
    path("calls/<uuid:call_id>", call_page, name="call"),
    path("calls/<uuid:call_id>/files/<int:number>", call_file, name="call-file"),
    path("calls/<uuid:call_id>/progress", call_progress, name="call-progress"),
    path("calls/<uuid:call_id>/cancel", cancel, name="call-cancel"),
    path("calls/<uuid:call_id>/outcome", settle, name="call-outcome"),
    path("calls/<uuid:call_id>/conflict", resolve_conflict, name="call-conflict"),
]
