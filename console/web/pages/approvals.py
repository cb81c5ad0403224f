"""The inbox of calls that wait for a person."""

from uuid import UUID

from asgiref.sync import async_to_sync
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app import pipeline
from agents_app.call_log import calls
from console.access import actor, allow
from console.calls_json import listed
from console.web import labels
from console.web.paging import paginate
from console.web.responses import back, render
from skills_app.core.call import Status


@allow(read="editor", write="editor")
def approvals(request: HttpRequest) -> HttpResponse:
    page = paginate(request, calls.operators_first(calls.waiting()).defer("raw_result", "sealed"), size=20)
    definitions = calls.definitions(page.rows)
    held = [(listed(call, True), definitions.get(call.id), call.deadline) for call in page.rows]
    context = {"page": page, "held": held, "unknown_actions": calls.count_up_to(calls.unsettled())}
    return render(request, "calls/approvals.html", context)


@allow(read="editor", write="editor")
@require_POST
def decide(request: HttpRequest, call_id: UUID) -> HttpResponse:
    approve = request.POST.get("approve") == "true"
    answer = async_to_sync(pipeline.decide)(str(call_id), approve, operator=actor(request))
    if not approve:
        messages.success(request, _("Declined. The call did not run."))
    elif answer.status is Status.OK:
        messages.success(request, _("Approved. The call ran."))
    elif answer.status in (Status.READY, Status.RUNNING, Status.AWAITING_CONFIRMATION):
        messages.success(request, _("Approved."))
    else:
        outcome = {"status": labels.STATUSES[answer.status][0], "code": answer.error.code if answer.error else ""}
        messages.warning(request, _("The call did not succeed: %(status)s, %(code)s.") % outcome)
        return redirect("call", answer.call_id)
    return back(request)


urlpatterns = [
    path("approvals", approvals, name="approvals"),
    path("calls/<uuid:call_id>/decision", decide, name="call-decision"),
]
