"""The call log: its list, its download, and one conversation's timeline."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import path
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from agents_app.agents.selectors import agent_names
from agents_app.call_log.search import CallFilter
from agents_app.call_log.selectors import find_previews
from console.shared import calls_csv
from console.shared.access import about, actor
from console.web.display import labels
from console.web.forms.fields import explain
from console.web.responses import is_htmx, render
from skills_app.accounts.policy import Thing
from skills_app.core.errors import Invalid
from skills_app.core.text import Text

WITHIN = {
    "1h": (_("Last hour"), timedelta(hours=1)),
    "24h": (_("Last 24 hours"), timedelta(days=1)),
    "7d": (_("Last 7 days"), timedelta(days=7)),
}
_UNDER_MORE_FILTERS = (
    *("version", "user", "verified", "conversation", "trace_id"),
    *("since", "until", "playground", "replays", "unsettled"),
)


@about(Thing.CALL)
def call_list(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {"live": "live" in request.GET}
    try:
        filters = _filters(request)
        found = find_previews(actor(request), filters, request.GET.get("after", ""), arguments=140)
    except Invalid as refusal:
        context["problem"] = explain(refusal)
    else:
        context |= {"filters": filters, "found": found, "rows": found.calls}
    context["filtered"] = any(request.GET.get(name) for name in (*CallFilter.model_fields, "within", "after"))
    if is_htmx(request):
        return render(request, "calls/rows.html", context)
    context |= {
        "agents": agent_names(actor(request)),
        "statuses": [(status, label) for status, (label, _tone) in labels.STATUSES.items()],
        "periods": [(name, label) for name, (label, _length) in WITHIN.items()],
        "more_filters": any(request.GET.get(name) for name in _UNDER_MORE_FILTERS),
    }
    return render(request, "calls/list.html", context)


@about(Thing.CALL)
def download(request: HttpRequest) -> HttpResponseBase:
    return calls_csv.download(actor(request), _filters(request))


@about(Thing.CALL)
def conversation(request: HttpRequest) -> HttpResponse:
    filters = _filters(request)
    if not (filters.agent and filters.conversation):
        raise Invalid(Text("A conversation is named by its agent and its id."))
    after = request.GET.get("after", "")
    found = find_previews(actor(request), filters, after, limit=100, message=1000, arguments=400, result=400)
    return render(request, "calls/conversation.html", {"filters": filters, "found": found, "rows": found.calls[::-1]})


def _filters(request: HttpRequest) -> CallFilter:
    given: dict[str, Any] = {name: request.GET.get(name, "").strip() for name in CallFilter.model_fields}
    if not given["since"] and (period := WITHIN.get(request.GET.get("within", ""))):
        given["since"] = timezone.now() - period[1]
    return CallFilter.parse({name: value for name, value in given.items() if value})


urlpatterns = [
    path("calls", call_list, name="calls"),
    path("calls.csv", download, name="calls-csv"),
    path("calls/conversation", conversation, name="conversation"),
]
