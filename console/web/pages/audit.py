"""The audit log: who changed what, from what, to what."""

from django.http import HttpRequest, HttpResponse
from django.urls import path
from pydantic import ConfigDict

from agents_app.call_log.search import Moment
from console.shared.access import about, actor
from console.web.display.audit_words import ACTIONS, TEAM_ACTIONS, Entry
from console.web.responses import render
from skills_app.accounts.policy import Thing
from skills_app.accounts.teams import several_teams
from skills_app.changes.selectors import audit_records, get_audit_record
from skills_app.core.values.typed_input import Strict

PAGE_SIZE = 50


class Period(Strict):
    model_config = ConfigDict(strict=False)

    since: Moment | None = None
    until: Moment | None = None


@about(Thing.AUDIT_RECORD)
def audit(request: HttpRequest) -> HttpResponse:
    filters = {name: request.GET.get(name, "") for name in ("q", "action", "skill", "actor", "target")}
    period = Period.parse({name: request.GET[name] for name in Period.model_fields if request.GET.get(name)})
    after = request.GET.get("after", "")
    older_than = int(after) if after.isdecimal() and len(after) < 19 else None
    records = audit_records(actor(request), filters | dict(period) | {"older_than": older_than})
    found = list(records[: PAGE_SIZE + 1])
    context = {
        "entries": [Entry(record) for record in found[:PAGE_SIZE]],
        "older_than": found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None,
        "filters": filters,
        "period": period,
        "filtered": any(filters.values()) or period.since or period.until,
        "pinned": {name: filters[name] for name in ("skill", "actor", "target") if filters[name]},
        "actions": ACTIONS | TEAM_ACTIONS if several_teams() else ACTIONS,
    }
    return render(request, "audit/list.html", context)


@about(Thing.AUDIT_RECORD)
def audit_record(request: HttpRequest, record_id: int) -> HttpResponse:
    return render(request, "audit/record.html", {"entry": Entry(get_audit_record(actor(request), record_id))})


urlpatterns = [
    path("audit", audit, name="audit"),
    path("audit/<int:record_id>", audit_record, name="audit-record"),
]
