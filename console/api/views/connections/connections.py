"""Connections. Secrets go in and never come out."""

from datetime import datetime
from typing import Any

from django.urls import path
from pydantic import BaseModel, Field, create_model
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.agents.connection_checks import check_connection
from agents_app.agents.connection_deletion import delete_connection
from agents_app.agents.selectors import connection_users
from agents_app.agents.server_output import latest_notes
from console.api.base import PageQuery, body, describe, paged, query, without_defaults
from console.api.team_field import InTeam, move_if_asked, take_team
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections import editing as service
from skills_app.connections import selectors
from skills_app.core.connections.unsealed import FIXED_FIELDS, UnsealedConnection

# The OpenAPI document calls this shape Endpoint, and generated clients depend on the name.
NewConnection = create_model("Endpoint", __base__=(UnsealedConnection, InTeam))


def _answer_fields() -> dict[str, Any]:
    """The definition's fields as an answer has them: all present, and each secret replaced by what may be shown."""
    fields: dict[str, Any] = {}
    for name, field in UnsealedConnection.model_fields.items():
        if name == "headers":
            fields["header_names"] = list[str]
        elif name == "query":
            fields["query_names"] = list[str]
        elif name == "env":
            fields["env_names"] = list[str]
        elif name == "args":
            continue
        elif name == "oauth":
            fields[name] = (dict[str, str] | None, Field(description="The OAuth2 client, without its secret."))
        else:
            # The kind is plain text, so that a generated client still reads a kind that is added later.
            fields[name] = str if name == "kind" else field.annotation
    return fields


Connection = create_model("Connection", team=str, **_answer_fields())


class ProcessOutput(BaseModel):
    at: datetime
    problem: str | None
    output: str


class ConnectionInUse(Connection):
    skills: list[str] = Field(description="The skills that name it in any version.")
    archived_skills: list[str] = Field(description="These cannot be restored without it.")
    agents: list[str] = Field(description="The agents whose model it is.")
    output: list[ProcessOutput] = Field(description="What a stdio server printed, for those who may change it.")


class Verdict(BaseModel):
    ok: bool
    problem: str | None


def _show(row: Any) -> dict[str, Any]:
    return {**row.public(), "team": row.team_id}


@about(Thing.CONNECTION, write=Verb.CHANGE)
@describe("GET", "List connections", query=PageQuery, answer=Connection, many=True)
@describe("POST", "Create a connection", body=NewConnection, answer=Connection, status=201)
@api_view(["GET", "POST"])
def connections(request: Request) -> Response:
    if request.method == "POST":
        data = body(request)
        team = take_team(data)
        return Response(_show(service.create_connection(actor(request), data, team)), status=201)
    rows = selectors.find_connections(actor(request))
    return paged(request, rows, _show, query(request, PageQuery), order="name")


@about(Thing.CONNECTION, write=Verb.CHANGE)
@describe("GET", "Get a connection", answer=ConnectionInUse)
@describe(
    "PATCH",
    "Change a connection",
    body=without_defaults("Connection", NewConnection, without=FIXED_FIELDS),
    answer=ConnectionInUse,
    details="An omitted field is unchanged. `headers` and `query` replace them all; `oauth` may leave out its secret.",
)
@describe(
    "DELETE",
    "Delete a connection",
    status=204,
    details="Refused while an agent, or a skill that is not archived, uses it.",
)
@api_view(["GET", "PATCH", "DELETE"])
def connection(request: Request, name: str) -> Response:
    if request.method == "DELETE":
        delete_connection(actor(request), name)
        return Response(status=204)
    if request.method == "PATCH":
        changes = body(request)
        if not move_if_asked(actor(request), changes, "connections", selectors.get_connection(actor(request), name)):
            service.update_connection(actor(request), name, changes)
    found = selectors.get_connection(actor(request), name)
    output = [note._asdict() for note in latest_notes(actor(request), found)]
    return Response(_show(found) | connection_users(actor(request), found)._asdict() | {"output": output})


@about(Thing.CONNECTION, read=Verb.TRY, write=Verb.TRY)
@describe(
    "POST", "Test a connection", answer=Verdict, details="Whether the system answers and accepts the credentials."
)
@api_view(["POST"])
def test(request: Request, name: str) -> Response:
    failure = check_connection(actor(request), name)
    return Response({"ok": failure is None, "problem": failure.summary if failure else None})


urlpatterns = [
    path("connections", connections),
    path("connections/<name>", connection),
    path("connections/<name>/test", test),
]
