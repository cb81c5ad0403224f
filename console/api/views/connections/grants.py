"""The accounts that users have connected to a `per_user` connection. Their tokens never come out."""

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.agents.grants import links, removal, selectors
from console.api.base import Query, describe, query
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections.selectors import get_connection


class ConnectedAccounts(BaseModel):
    accounts: int
    lister: str | None = Field(description="The operator whose account lists an MCP server's tools.")
    redirect_uri: str = Field(description="To register with the provider, for a connection that has `oauth`.")


class WhoseGrants(Query):
    user: str = Field(min_length=1, description="The end user's id, under any agent.")


@about(Thing.CONNECTION, write=Verb.CHANGE)
@describe("GET", "Count a connection's connected accounts", answer=ConnectedAccounts)
@describe("DELETE", "Disconnect a user's account", query=WhoseGrants, status=204)
@api_view(["GET", "DELETE"])
def grants(request: Request, name: str) -> Response:
    if request.method == "DELETE":
        removal.disconnect_as_owner(actor(request), name, query(request, WhoseGrants).user)
        return Response(status=204)
    connected = selectors.connected_to(actor(request), get_connection(actor(request), name))
    return Response(connected._asdict() | {"redirect_uri": links.redirect_uri(name)})


urlpatterns = [path("connections/<name>/grants", grants)]
