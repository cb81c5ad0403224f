"""Groups of skills, their trigger keywords and the agents that may call them."""

from django.urls import path
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.releases.regrouping import move_skills
from console.api.base import PageQuery, Query, body, describe, paged_in_memory, query
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.values.typed_input import Strict
from skills_app.skills.group_settings import GroupSettings, GroupSummary
from skills_app.skills.groups import delete_group, save_group
from skills_app.skills.selectors import get_group, list_groups


class GroupQuery(Query):
    team: str = Field("", description="Needed only where several of your teams could be meant.")


class Move(Strict):
    skills: list[str] = Field(min_length=1, max_length=10_000)
    group: str = Field(max_length=100, description="Empty takes the skills out of their groups.")


@about(Thing.GROUP)
@describe("GET", "List groups", query=PageQuery, answer=GroupSummary, many=True)
@api_view(["GET"])
def groups(request: Request) -> Response:
    found = (group.model_dump() for group in list_groups(actor(request)))
    return paged_in_memory(request, found, query(request, PageQuery), "name", "team")


@about(Thing.GROUP, write=Verb.CHANGE)
@describe("GET", "Get a group", query=GroupQuery, answer=GroupSummary)
@describe(
    "PUT",
    "Create or change a group",
    query=GroupQuery,
    body=GroupSettings,
    answer=GroupSummary,
    details="An omitted field is unchanged.",
)
@describe(
    "DELETE",
    "Delete a group's keywords, description and agents",
    query=GroupQuery,
    status=204,
    details="Its skills stay in it.",
)
@api_view(["GET", "PUT", "DELETE"])
def group(request: Request, name: str) -> Response:
    team = query(request, GroupQuery).team
    if request.method == "DELETE":
        delete_group(actor(request), name, team)
        return Response(status=204)
    if request.method == "PUT":
        return Response(save_group(actor(request), name, body(request), team).model_dump())
    return Response(get_group(actor(request), name, team).model_dump())


@about(Thing.GROUP, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Move skills to a group", body=Move, status=204, details="Each skill gets a new live version.")
@api_view(["POST"])
def move(request: Request) -> Response:
    asked = Move.parse(body(request))
    move_skills(actor(request), asked.skills, asked.group)
    return Response(status=204)


urlpatterns = [path("groups", groups), path("groups/<path:name>", group), path("bulk/group", move)]
