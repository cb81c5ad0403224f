"""Replays: a skill's recent calls, tried on another version."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.evaluations.replay import selectors, starting, wording
from agents_app.tasks.replays import start_replay
from console.api.base import body, describe
from console.shared.access import about, actor
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb

if TYPE_CHECKING:
    from agents_app.models import Replay, ReplayedCall


def _show(who: Actor, replay: Replay) -> dict[str, Any]:
    stored = ("id", "counts", "author", "created_at", "finished_at")
    return {field: getattr(replay, field) for field in stored} | {
        "skill": replay.skill.name,
        "version": replay.version.number,
        "baseline_version": replay.baseline.number if replay.baseline else None,
        "verdict": replay.verdict or None,
        "message": wording.summary(replay),
        "progress": asdict(selectors.progress(who, replay)),
        "not_replayed": [
            {"reason": reason, "count": count, "message": message}
            for reason, count, message in wording.not_replayed(replay)
        ],
        "differences": [_show_call(call) for call in selectors.differing_calls(who, replay)],
    }


def _show_call(call: ReplayedCall) -> dict[str, Any]:
    stored = ("outcome", "call_id", "case_id", "live", "candidate")
    return {field: getattr(call, field) for field in stored} | {
        "arguments": call.arguments_text,
        "fields": call.differences,
    }


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@describe(
    "POST", "Replay recent calls on a version", body=starting.ReplayPlan, status=202, details="Poll it for its verdict."
)
@api_view(["POST"])
def start(request: Request, name: str) -> Response:
    return Response(_show(actor(request), start_replay(actor(request), name, body(request))), status=202)


@about(Thing.EVALUATION)
@describe("GET", "Get a replay", details="`verdict` is null while it runs. For a viewer, `differences` is empty.")
@api_view(["GET"])
def replay(request: Request, replay_id: int) -> Response:
    return Response(_show(actor(request), selectors.get_replay(actor(request), replay_id)))


urlpatterns = [
    path("skills/<name>/replays", start),
    path("replays/<int:replay_id>", replay),
]
