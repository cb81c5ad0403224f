"""The audit log."""

from datetime import datetime
from typing import Any

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.call_log.search import Moment
from console.api.base import PageQuery, describe, paged, query
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing
from skills_app.changes.selectors import audit_records


class AuditQuery(PageQuery):
    skill: str = ""
    actor: str = ""
    action: str = Field("", description="Such as `skill.publish`, `skill.switch_off`, or `skill` for all of its own.")
    target: str = Field("", description="An agent, connection, user or call.")
    q: str = Field("", description="Part of the skill, target or actor.")
    since: Moment | None = None
    until: Moment | None = None


class AuditRecord(BaseModel):
    id: int
    at: datetime
    actor: str
    approved_by: str = Field(description="The second person, if the change needed review.")
    action: str
    skill: str
    target: str
    before: Any
    after: Any


def _show(record: object) -> dict[str, Any]:
    return {name: getattr(record, name) for name in AuditRecord.model_fields}


@about(Thing.AUDIT_RECORD)
@describe("GET", "List changes, newest first", query=AuditQuery, answer=AuditRecord, many=True)
@api_view(["GET"])
def audit(request: Request) -> Response:
    filters = query(request, AuditQuery)
    return paged(request, audit_records(actor(request), filters.model_dump()), _show, filters)


urlpatterns = [path("audit", audit)]
