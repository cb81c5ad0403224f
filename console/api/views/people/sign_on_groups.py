"""The team roles that the identity provider's groups give."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from console.api.base import PageQuery, body, describe, paged, query
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import list_sign_on_groups
from skills_app.accounts.sign_on_groups import GroupRole, remove_group_role, set_group_role

if TYPE_CHECKING:
    from skills_app import models


class SignOnGroup(GroupRole):
    id: int


def _show(row: models.SignOnGroup) -> dict[str, Any]:
    return {"id": row.id, "group": row.group, "team": row.team_id, "role": row.role}


@about(Thing.PERSON, write=Verb.CHANGE)
@describe("GET", "List the roles of sign-on groups", query=PageQuery, answer=SignOnGroup, many=True)
@describe(
    "POST",
    "Give a sign-on group a role",
    body=GroupRole,
    answer=SignOnGroup,
    details="It replaces any role that the group has in that team. Members get it when they next sign on.",
)
@api_view(["GET", "POST"])
def sign_on_groups(request: Request) -> Response:
    if request.method == "POST":
        return Response(_show(set_group_role(actor(request), body(request))))
    return paged(request, list_sign_on_groups(actor(request)), _show, query(request, PageQuery), order="id")


@about(Thing.PERSON, write=Verb.CHANGE)
@describe("DELETE", "Take a sign-on group's role away", status=204, details="Its members lose the role at once.")
@api_view(["DELETE"])
def sign_on_group(request: Request, row_id: int) -> Response:
    remove_group_role(actor(request), row_id)
    return Response(status=204)


urlpatterns = [path("sign-on-groups", sign_on_groups), path("sign-on-groups/<int:row_id>", sign_on_group)]
