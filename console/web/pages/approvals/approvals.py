"""The inbox of calls and changes that wait for a person."""

from uuid import UUID

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app import pipeline
from agents_app.approvals.selectors import can_reveal, held_calls, identical_calls
from agents_app.call_log.selectors import definitions_of, disputed_calls, unsettled_count
from agents_app.pipeline import Answer
from agents_app.review import selectors as review
from console.shared.access import about, actor
from console.shared.calls_json import listed
from console.web.display.navigation import inbox_count
from console.web.display.paging import paginate
from console.web.forms.fields import explain
from console.web.forms.once import not_kept
from console.web.pages.approvals.review import summary
from console.web.responses import is_htmx, render
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.accounts.selectors import get_team
from skills_app.accounts.teams import several_teams
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import Conflict
from skills_app.core.values.names import DEFAULT_TEAM

SHOWN_CONFLICTS = SHOWN_CHANGES = 20


@about(Thing.CALL, read=Verb.DECIDE, write=Verb.DECIDE)
def approvals(request: HttpRequest) -> HttpResponse:
    who = actor(request)
    page = paginate(request, held_calls(who), size=20)
    definitions, identical = definitions_of(who, page.rows), identical_calls(who, page.rows)
    held = [
        (
            listed(call) | {"from_playground": call.from_playground, "identical": identical.get(call.id)},
            definitions.get(call.id),
            call.deadline,
            can_reveal(who, call, definitions.get(call.id)),
        )
        for call in page.rows
    ]
    context = {
        "page": page,
        "held": held,
        "unknown_actions": unsettled_count(who),
        "disputed": disputed_calls(who, SHOWN_CONFLICTS),
        "changes": [summary(who, asked) for asked in review.inbox(who)[:SHOWN_CHANGES]],
        "reviews": bool(review.reviewed_teams(who)),
        # With one team, the switch for review is on this page. With several, it is on each team's page.
        "only_team": None if several_teams() or not may(who, Verb.CHANGE, Thing.TEAM) else get_team(who, DEFAULT_TEAM),
    }
    return render(request, "calls/approvals.html", context)


@about(Thing.CALL, read=Verb.DECIDE, write=Verb.DECIDE)
@require_POST
def decide(request: HttpRequest, call_id: UUID) -> HttpResponse:
    """Approve or decline a held call.

    In the inbox, the result replaces the buttons and the row stays, so that no other call moves under the pointer.
    """
    approve, shown = request.POST.get("approve") == "true", str(call_id)
    try:
        answer = async_to_sync(pipeline.decide)(actor(request), shown, approve)
    except Conflict as conflict:
        level, text = messages.WARNING, explain(conflict)
    else:
        (level, text), shown = _what_happened(answer), answer.call_id
    if is_htmx(request):
        context = {
            "call_id": shown,
            "text": text,
            "went_well": level == messages.SUCCESS,
            "count": inbox_count(request),
        }
        return render(request, "calls/decided.html", context)
    messages.add_message(request, level, text)
    return redirect("call", shown)


@about(Thing.CALL, read=Verb.DECIDE, write=Verb.DECIDE)
@require_POST
def reveal(request: HttpRequest, call_id: UUID) -> HttpResponse:
    """Show a held call's sensitive values in place of the button.

    They are never put in a URL or a cookie, or stored.
    """
    arguments = async_to_sync(pipeline.reveal)(actor(request), str(call_id))
    return not_kept(request, render(request, "calls/revealed.html", {"arguments": arguments}))


def _what_happened(answer: Answer) -> tuple[int, str]:
    code = answer.error.code if answer.error else ""
    if answer.acted and answer.status in (Status.DECLINED, Status.FAILED):
        text = _("The workflow stopped here (%(code)s). These actions had already run: %(actions)s.")
        return messages.WARNING, text % {"code": code, "actions": ", ".join(answer.acted)}
    match answer.status:
        case Status.OK:
            return messages.SUCCESS, _("Approved. The call ran.")
        case Status.READY | Status.RUNNING | Status.AWAITING_CONFIRMATION:
            return messages.SUCCESS, _("Approved.")
        case Status.UNKNOWN:
            return messages.WARNING, _("Approved and sent, but no answer came. It may have taken effect.")
        case Status.DECLINED if code == "EXPIRED":
            return messages.WARNING, _("It had expired. The call did not run.")
        case Status.DECLINED:
            return messages.SUCCESS, _("Declined. The call did not run.")
        case Status.REJECTED | Status.NEEDS_INPUT:
            return messages.WARNING, _("The call did not run: %(code)s.") % {"code": code}
    return messages.WARNING, _("Approved, but the call failed: %(code)s.") % {"code": code}


urlpatterns = [
    path("approvals", approvals, name="approvals"),
    path("calls/<uuid:call_id>/decision", decide, name="call-decision"),
    path("calls/<uuid:call_id>/reveal", reveal, name="call-reveal"),
]
