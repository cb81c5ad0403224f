"""Choosing which version is served."""

from typing import Literal

from django.urls import path
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app import releases
from console.access import allow
from console.api.base import actor, body, describe
from console.api.skill_shapes import Revision, Skill, show_skill, take


class RolloutChange(releases.RolloutPlan, Revision):
    pass


class Publication(Revision):
    version: int


class Rollback(Revision):
    version: int
    only: Literal["description"] | None = Field(None, description="Put only its description on today's definition.")


@allow(read="editor", write="editor")
@describe("PUT", "Start or change a rollout", body=RolloutChange, answer=Skill)
@describe("DELETE", "End a rollout", body=Revision, answer=Skill, details="Everyone gets the live version.")
@api_view(["PUT", "DELETE"])
def rollout(request: Request, name: str) -> Response:
    plan = body(request)
    if request.method == "DELETE":
        return Response(show_skill(releases.end_rollout(actor(request), name, Revision.parse(plan).expected_revision)))
    revision = take(plan, Revision).expected_revision
    return Response(show_skill(releases.set_rollout(actor(request), name, plan, revision)))


@allow(read="editor", write="editor")
@describe("POST", "Publish a version", body=Publication, answer=Skill, details="Any rollout ends.")
@api_view(["POST"])
def publish(request: Request, name: str) -> Response:
    asked = Publication.parse(body(request))
    return Response(show_skill(releases.publish(actor(request), name, asked.version, asked.expected_revision)))


@allow(read="editor", write="editor")
@describe("POST", "Roll back to an earlier version", body=Rollback, answer=Skill, details="Any rollout ends.")
@api_view(["POST"])
def rollback(request: Request, name: str) -> Response:
    asked = Rollback.parse(body(request))
    skill = releases.roll_back(actor(request), name, asked.version, asked.only, asked.expected_revision)
    return Response(show_skill(skill))


urlpatterns = [
    path("skills/<name>/rollout", rollout),
    path("skills/<name>/publish", publish),
    path("skills/<name>/rollback", rollback),
]
