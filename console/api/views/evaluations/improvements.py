"""Improvements: a model's attempts at a better description."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.evaluations.improving import runs, selectors, wording
from agents_app.tasks.improvements import start_improvement
from console.api.base import PageQuery, body, describe, paged, query
from console.shared.access import about, actor
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb

if TYPE_CHECKING:
    from agents_app.models.improvements import Improvement


class ImprovementQuery(PageQuery):
    skill: str = ""


def _listed(who: Actor, improvement: Improvement) -> dict[str, Any]:
    stored = ("id", "status", "connection", "model", "questions", "evidence", "author", "created_at", "finished_at")
    return {field: getattr(improvement, field) for field in stored} | {
        "skill": improvement.skill.name,
        "baseline_version": improvement.baseline.number,
        "saved_version": improvement.saved.number if improvement.saved else None,
        "outcome": improvement.outcome or None,
        "message": wording.state(improvement),
        "error": selectors.error(who, improvement) or None,
        "drafts": selectors.drafts(who, improvement),
    }


def _show(who: Actor, improvement: Improvement) -> dict[str, Any]:
    running = improvement.status == improvement.RUNNING
    return _listed(who, improvement) | {"progress": asdict(selectors.progress(who, improvement)) if running else None}


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@describe(
    "POST",
    "Have a model improve a description",
    body=runs.ImprovementPlan,
    status=202,
    details="Poll it until it is finished. A draft that beats the live version is saved, and is not published.",
)
@api_view(["POST"])
def start(request: Request, name: str) -> Response:
    return Response(_show(actor(request), start_improvement(actor(request), name, body(request))), status=202)


@about(Thing.EVALUATION)
@describe("GET", "List improvements", query=ImprovementQuery, many=True)
@api_view(["GET"])
def improvements(request: Request) -> Response:
    filters = query(request, ImprovementQuery)
    rows = selectors.find_improvements(actor(request), filters.skill)
    return paged(request, rows, partial(_listed, actor(request)), filters)


@about(Thing.EVALUATION)
@describe("GET", "Get an improvement")
@api_view(["GET"])
def improvement(request: Request, improvement_id: int) -> Response:
    return Response(_show(actor(request), selectors.get_improvement(actor(request), improvement_id)))


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Cancel an improvement")
@api_view(["POST"])
def cancel(request: Request, improvement_id: int) -> Response:
    return Response(_show(actor(request), runs.cancel(actor(request), improvement_id)))


urlpatterns = [
    path("skills/<name>/improvements", start),
    path("improvements", improvements),
    path("improvements/<int:improvement_id>", improvement),
    path("improvements/<int:improvement_id>/cancel", cancel),
]
