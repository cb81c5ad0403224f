"""Teams, their members, and moving things between them."""

from __future__ import annotations

from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.releases.team_deletion import delete_team
from agents_app.releases.transfers import Things, transfer
from console.api.base import PageQuery, body, describe, paged, paged_in_memory, query
from console.api.skill_shapes import SharedSkill
from console.shared.access import about, actor
from skills_app.accounts import selectors, teams
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.team_changes import update_team
from skills_app.accounts.teams import MemberSettings, NewTeam, TeamSettings
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.skills.sharing import as_shared, find_shared

if TYPE_CHECKING:
    from skills_app import models


class Team(NewTeam):
    created_at: datetime


class Member(BaseModel):
    user: str
    role: str


class SharedQuery(PageQuery):
    q: str = Field("", description="Words to find in the name or title.")


def _show(team: models.Team) -> dict[str, Any]:
    return {name: getattr(team, name) for name in Team.model_fields}


@about(Thing.TEAM, write=Verb.ESTABLISH)
@describe("GET", "List teams", query=PageQuery, answer=Team, many=True, details="Yours, or all of them for an admin.")
@describe("POST", "Create a team", body=NewTeam, answer=Team, status=201)
@api_view(["GET", "POST"])
def all_teams(request: Request) -> Response:
    if request.method == "POST":
        return Response(_show(teams.create_team(actor(request), body(request))), status=201)
    return paged(request, selectors.list_teams(actor(request)), _show, query(request, PageQuery), order="name")


@about(Thing.TEAM, write=Verb.CHANGE)
@describe("GET", "Get a team", answer=Team)
@describe("PATCH", "Change a team", body=TeamSettings, answer=Team, details="Its name never changes.")
@describe("DELETE", "Delete a team", status=204, details="For an admin, once all that it owned has been moved.")
@api_view(["GET", "PATCH", "DELETE"])
def team(request: Request, name: str) -> Response:
    if request.method == "DELETE":
        delete_team(actor(request), name)
        return Response(status=204)
    if request.method == "PATCH":
        changes = body(request)
        if changes.pop("name", name) != name:
            raise Invalid.about("name", Text("This field never changes."))
        update_team(actor(request), name, changes)
    return Response(_show(selectors.get_team(actor(request), name)))


@about(Thing.TEAM)
@describe("GET", "List a team's members", query=PageQuery, answer=Member, many=True, details="Admins are not listed.")
@api_view(["GET"])
def members(request: Request, name: str) -> Response:
    found = [{"user": user, "role": role} for user, role in selectors.members_of(actor(request), name).items()]
    return paged_in_memory(request, found, query(request, PageQuery), "user")


@about(Thing.TEAM, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("PUT", "Give a person a role in a team", body=MemberSettings, answer=Member)
@describe("DELETE", "Remove a person from a team", status=204)
@api_view(["PUT", "DELETE"])
def member(request: Request, name: str, user: str) -> Response:
    if request.method == "DELETE":
        teams.remove_member(actor(request), name, user)
        return Response(status=204)
    role = MemberSettings.parse(body(request)).role
    return Response({"user": teams.set_member(actor(request), name, user, role).username, "role": role})


@about(Thing.TEAM, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Move things into a team", body=Things, status=204, details="All of them move, or none.")
@api_view(["POST"])
def transfers(request: Request, name: str) -> Response:
    transfer(actor(request), name, body(request))
    return Response(status=204)


@about(Thing.SKILL)
@describe(
    "GET", "List other teams' skills that your agents are allowed", query=SharedQuery, answer=SharedSkill, many=True
)
@api_view(["GET"])
def shared_skills(request: Request) -> Response:
    asked = query(request, SharedQuery)
    return paged(request, find_shared(actor(request), asked.q), lambda row: asdict(as_shared(row)), asked, order="name")


urlpatterns = [
    path("teams", all_teams),
    path("teams/<name>", team),
    path("teams/<name>/members", members),
    path("teams/<name>/members/<user>", member),
    path("teams/<name>/transfers", transfers),
    path("shared-skills", shared_skills),
]
