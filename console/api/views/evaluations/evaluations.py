"""Evaluations and their trials."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.evaluations import report, runs, selectors, wording
from agents_app.tasks.evaluations import start_evaluation
from console.api.base import PageQuery, body, describe, paged, query
from console.shared.access import about, actor
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb

if TYPE_CHECKING:
    from agents_app.models.evaluations import Evaluation, Trial


class EvaluationQuery(PageQuery):
    skill: str = ""


class TrialQuery(PageQuery):
    outcome: str = ""


def _listed(evaluation: Evaluation) -> dict[str, Any]:
    stored = ("id", "status", "connection", "model", "summary", "replay_id", "author", "created_at", "finished_at")
    return {field: getattr(evaluation, field) for field in stored} | {
        "skill": evaluation.skill.name,
        "version": evaluation.version.number,
        "baseline_version": evaluation.baseline.number if evaluation.baseline else None,
        "routing_only": not evaluation.connection,
        "verdict": evaluation.verdict or None,
        "message": " ".join(filter(None, (say(evaluation) for say in (wording.reason, wording.chance, wording.scope)))),
    }


def _show(who: Actor, evaluation: Evaluation) -> dict[str, Any]:
    return _listed(evaluation) | {"progress": asdict(selectors.progress(who, evaluation))}


def _show_trial(trial: Trial) -> dict[str, Any]:
    stored = ("id", "case_id", "message", "agent", "expected_arguments", "baseline", "candidate")
    return {field: getattr(trial, field) for field in stored} | {
        "expected": trial.expected or None,
        "outcome": trial.outcome or None,
    }


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Evaluate a version", body=runs.EvaluationPlan, status=202, details="Poll it until it is finished.")
@api_view(["POST"])
def start(request: Request, name: str) -> Response:
    return Response(_show(actor(request), start_evaluation(actor(request), name, body(request))), status=202)


@about(Thing.EVALUATION)
@describe("GET", "List evaluations", query=EvaluationQuery, many=True)
@api_view(["GET"])
def evaluations(request: Request) -> Response:
    filters = query(request, EvaluationQuery)
    rows = selectors.find_evaluations(actor(request), filters.skill)
    return paged(request, rows, _listed, filters)


@about(Thing.EVALUATION)
@describe("GET", "Get an evaluation")
@api_view(["GET"])
def evaluation(request: Request, evaluation_id: int) -> Response:
    return Response(_show(actor(request), selectors.get_evaluation(actor(request), evaluation_id)))


@about(Thing.EVALUATION, read=Verb.READ_PAYLOADS, write=Verb.READ_PAYLOADS)
@describe("GET", "List an evaluation's trials", query=TrialQuery, many=True)
@api_view(["GET"])
def trials(request: Request, evaluation_id: int) -> Response:
    filters = query(request, TrialQuery)
    found = selectors.get_evaluation(actor(request), evaluation_id)
    rows = selectors.find_trials(actor(request), found, [filters.outcome] if filters.outcome else [])
    return paged(request, rows, _show_trial, filters, "id")


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Cancel an evaluation")
@api_view(["POST"])
def cancel(request: Request, evaluation_id: int) -> Response:
    return Response(_show(actor(request), runs.cancel(actor(request), evaluation_id)))


@about(Thing.EVALUATION, read=Verb.READ_PAYLOADS)
@describe("GET", "Get an evaluation as text", details="Its `verdict`, and the `lines` that `agent-skills eval` prints.")
@api_view(["GET"])
def text_report(request: Request, evaluation_id: int) -> Response:
    return Response(report.report_of(actor(request), selectors.get_evaluation(actor(request), evaluation_id)))


@about(Thing.TEST_CASE)
@describe("GET", "Name the skills that have test cases")
@api_view(["GET"])
def tested_skills(request: Request) -> Response:
    return Response({"skills": report.tested_skills(actor(request))})


urlpatterns = [
    path("tested-skills", tested_skills),
    path("evaluations/<int:evaluation_id>/report", text_report),
    path("skills/<name>/evaluations", start),
    path("evaluations", evaluations),
    path("evaluations/<int:evaluation_id>", evaluation),
    path("evaluations/<int:evaluation_id>/trials", trials),
    path("evaluations/<int:evaluation_id>/cancel", cancel),
]
