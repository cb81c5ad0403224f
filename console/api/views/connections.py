"""Connections. Secrets go in and never come out."""

from django.urls import path
from pydantic import BaseModel, Field, create_model
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.agents.connection_users import delete_connection, users_of
from console.api.base import PageQuery, body, describe, paged, query, written
from console.shared.access import about, actor
from skills_app import models
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections import editing as service
from skills_app.connections.checking import check_connection
from skills_app.core.connections.unsealed import UnsealedConnection

# The OpenAPI document has published it under this name, which generated clients use.
NewConnection = create_model("Endpoint", __base__=UnsealedConnection)


class Connection(BaseModel):
    name: str
    kind: str
    url: str
    header_names: list[str]
    oauth: dict[str, str] | None = Field(description="The OAuth2 client, without its secret.")
    ca_certificate: str
    max_concurrent: int | None
    success: str
    result_path: str
    error_path: str
    shared_session: bool


class ConnectionInUse(Connection):
    skills: list[str] = Field(description="The skills that name it in any version.")
    archived_skills: list[str] = Field(description="These cannot be restored without it.")
    agents: list[str] = Field(description="The agents whose model it is.")


class Verdict(BaseModel):
    ok: bool
    problem: str | None


@about(Thing.CONNECTION, write=Verb.CHANGE)
@describe("GET", "List connections", query=PageQuery, answer=Connection, many=True)
@describe("POST", "Create a connection", body=NewConnection, answer=Connection, status=201)
@api_view(["GET", "POST"])
def connections(request: Request) -> Response:
    if request.method == "POST":
        return Response(service.create_connection(actor(request), body(request)).public(), status=201)
    rows = models.Connection.objects.all()
    return paged(request, rows, models.Connection.public, query(request, PageQuery), order="name")


@about(Thing.CONNECTION, write=Verb.CHANGE)
@describe("GET", "Get a connection", answer=ConnectionInUse)
@describe(
    "PATCH",
    "Change a connection",
    body=written("Connection", UnsealedConnection, without=("name", "kind")),
    answer=ConnectionInUse,
    details="An omitted field is unchanged. `headers` replaces them all; `oauth` may leave out its secret.",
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
        service.update_connection(actor(request), name, body(request))
    shown = service.get_connection(name).public()
    return Response(shown | users_of(name)._asdict())


@about(Thing.CONNECTION, read=Verb.TRY, write=Verb.TRY)
@describe(
    "POST", "Test a connection", answer=Verdict, details="Whether the system answers and accepts the credentials."
)
@api_view(["POST"])
def test(request: Request, name: str) -> Response:
    failure = check_connection(name)
    return Response({"ok": failure is None, "problem": failure.summary if failure else None})


urlpatterns = [
    path("connections", connections),
    path("connections/<name>", connection),
    path("connections/<name>/test", test),
]
