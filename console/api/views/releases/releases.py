"""Choosing which version is served."""

from dataclasses import asdict
from typing import Literal

from django.urls import path
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.releases import publishing, rollouts
from agents_app.releases import selectors as releases
from console.api.base import body, describe, take_fields
from console.api.skill_shapes import Revision, Skill, show_skill
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.skills.selectors import get_skill


class RolloutChange(rollouts.RolloutPlan, Revision):
    pass


class Publication(publishing.Publication, Revision):
    guard: bool = Field(True, description="For a day, roll back if no call succeeds and the earlier version works.")


class Rollback(publishing.Publication, Revision):
    only: Literal["description"] | None = Field(None, description="Put only its description on today's definition.")


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("PUT", "Start or change a rollout", body=RolloutChange, answer=Skill)
@describe("DELETE", "End a rollout", body=Revision, answer=Skill, details="Everyone gets the live version.")
@api_view(["PUT", "DELETE"])
def rollout(request: Request, name: str) -> Response:
    plan = body(request)
    if request.method == "DELETE":
        revision = Revision.parse(plan).expected_revision
        return Response(show_skill(rollouts.end_rollout(actor(request), name, revision)))
    revision = take_fields(plan, Revision).expected_revision
    return Response(show_skill(rollouts.set_rollout(actor(request), name, plan, revision)))


@about(Thing.SKILL)
@describe("GET", "Compare a rollout's two versions", details="With 95% intervals, a verdict and the ramp's progress.")
@api_view(["GET"])
def compare_versions(request: Request, name: str) -> Response:
    who = actor(request)
    running = releases.get_rollout(who, get_skill(who, name))
    if running is None:
        raise NotFound(Text("{name} has no rollout.", name=name))
    progress = releases.ramp_progress(who, running)
    return Response(asdict(releases.compare_versions(who, running)) | {"ramp": progress and asdict(progress)})


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Preview whom a rollout would affect", body=rollouts.RolloutPlan, details="Nothing is changed.")
@api_view(["POST"])
def preview_rollout(request: Request, name: str) -> Response:
    skill, plan = get_skill(actor(request), name), rollouts.RolloutPlan.parse(body(request))
    return Response(asdict(releases.preview_rollout(actor(request), skill, plan)))


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Publish a version", body=Publication, answer=Skill, details="Any rollout ends.")
@api_view(["POST"])
def publish(request: Request, name: str) -> Response:
    asked = Publication.parse(body(request))
    skill = publishing.publish(
        actor(request), name, asked.version, asked.expected_revision, asked.override, asked.guard
    )
    return Response(show_skill(skill))


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@describe(
    "POST",
    "Roll back to an earlier version",
    body=Rollback,
    answer=Skill,
    details="Any rollout ends. If the version was never live, this is a publish and has to pass the gate.",
)
@api_view(["POST"])
def rollback(request: Request, name: str) -> Response:
    asked = Rollback.parse(body(request))
    skill = publishing.roll_back(
        actor(request), name, asked.version, asked.only, asked.expected_revision, asked.override
    )
    return Response(show_skill(skill))


urlpatterns = [
    path("skills/<name>/rollout", rollout),
    path("skills/<name>/rollout/comparison", compare_versions),
    path("skills/<name>/rollout/preview", preview_rollout),
    path("skills/<name>/publish", publish),
    path("skills/<name>/rollback", rollback),
]
