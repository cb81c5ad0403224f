"""Change requests: writes that wait for a second person."""

from __future__ import annotations

from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.evaluations.replay.selectors import latest_replay
from agents_app.releases.selectors import gate_state
from agents_app.review import requests, selectors
from agents_app.review.effects import Effect, Release
from console.api.base import PageQuery, body, describe, paged, query
from console.shared.access import about, actor
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb

if TYPE_CHECKING:
    from agents_app.models import ChangeRequest

RequestStatus = Literal["waiting", "approved", "declined", "withdrawn", "stale"]


class RequestQuery(PageQuery):
    status: RequestStatus | None = None


class RequestSummary(BaseModel):
    id: int
    status: RequestStatus
    author: str
    created_at: datetime
    teams: list[str] = Field(description="An editor of all of these must approve it.")
    closed_by: str = Field(description="Who approved, declined or withdrew it.")
    closed_at: datetime | None
    note: str
    subjects: list[str] = Field(description="What it changes, such as `skill:orders`.")


class RequestInFull(RequestSummary):
    effects: list[dict[str, Any]] = Field(
        description="For each subject, its `changes`, who is `affected`, and any `releases` of a version, each with "
        "its own `changes`, `evaluation` and `replay`."
    )


def _summary(who: Actor, request: ChangeRequest) -> dict[str, Any]:
    stored = {name: getattr(request, name) for name in RequestSummary.model_fields}
    return stored | {"subjects": [effect.key for effect in selectors.effects_of(who, request)]}


def _in_full(who: Actor, request: ChangeRequest) -> dict[str, Any]:
    reach = selectors.Reach(who)
    effects = [
        effect.model_dump(include={"thing", "name", "is_new", "widens", "override"})
        | {
            "changes": [change._asdict() for change in effect.changes],
            "affected": asdict(reach.of(effect)),
            "releases": [_release(who, request, effect, release) for release in effect.releases],
        }
        for effect in selectors.effects_of(who, request)
    ]
    return _summary(who, request) | {"effects": effects}


def _release(who: Actor, request: ChangeRequest, effect: Effect, release: Release) -> dict[str, Any]:
    stored = selectors.version_to_judge(who, request, effect, release)
    evaluation = gate_state(who, *stored).evaluation if stored else None
    replay = latest_replay(who, *stored) if stored else None
    return {
        "version": release.version,
        "baseline_version": release.baseline,
        "changes": [change._asdict() for change in release.changes],
        "evaluation": evaluation and {"id": evaluation.id, "verdict": evaluation.verdict},
        "replay": replay and {"id": replay.id, "verdict": replay.verdict or None},
    }


@about(Thing.CHANGE_REQUEST)
@describe("GET", "List change requests, newest first", query=RequestQuery, answer=RequestSummary, many=True)
@api_view(["GET"])
def change_requests(request: Request) -> Response:
    who, wanted = actor(request), query(request, RequestQuery)
    return paged(request, selectors.find_requests(who, wanted.status or ""), lambda row: _summary(who, row), wanted)


@about(Thing.CHANGE_REQUEST, write=Verb.CHANGE)
@describe("GET", "Get a change request, with its diff", answer=RequestInFull)
@describe("DELETE", "Withdraw your own change request", answer=RequestInFull)
@api_view(["GET", "DELETE"])
def change_request(request: Request, request_id: int) -> Response:
    find = requests.withdraw if request.method == "DELETE" else selectors.get_request
    return Response(_in_full(actor(request), find(actor(request), request_id)))


@about(Thing.CHANGE_REQUEST, read=Verb.DECIDE, write=Verb.DECIDE)
@describe(
    "POST",
    "Approve or decline a change request",
    body=requests.Verdict,
    answer=RequestInFull,
    details="Approving applies it. Its author gets 403, and one that is stale or already decided gets 409.",
)
@api_view(["POST"])
def decision(request: Request, request_id: int) -> Response:
    verdict = requests.Verdict.parse(body(request))
    return Response(_in_full(actor(request), requests.decide(actor(request), request_id, verdict)))


urlpatterns = [
    path("change-requests", change_requests),
    path("change-requests/<int:request_id>", change_request),
    path("change-requests/<int:request_id>/decision", decision),
]
