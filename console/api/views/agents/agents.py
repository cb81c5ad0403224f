"""Agents, their keys, and their skills."""

from __future__ import annotations

from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.agents import registry as service
from agents_app.agents import selectors
from agents_app.agents.settings import AgentSettings
from agents_app.releases import skill_settings
from console.api.base import PageQuery, Query, body, describe, paged, query, without_defaults
from console.api.team_field import InTeam, move_if_asked
from console.shared.access import about, actor
from console.shared.snapshot import fresh_snapshot
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.formats import render_tool
from skills_app.core.values.typed_input import Strict

if TYPE_CHECKING:
    from agents_app import models


class AgentChange(AgentSettings, InTeam):
    pass


class NewAgent(AgentChange):
    name: str


class Key(BaseModel):
    id: int
    prefix: str
    active: bool
    created_at: datetime
    expires_at: datetime | None


class Agent(NewAgent):
    created_at: datetime
    fetched_at: datetime | None = Field(description="When it last asked for its skills.")
    keys: list[Key] = Field(description="The keys that work now.")


class AgentWithKey(Agent):
    key: str = Field(description="Shown only in this answer.")


class Rotation(Strict):
    overlap_s: int = Field(service.DEFAULT_OVERLAP_S, description="How long the older keys keep working.")


class AccessChange(Strict):
    grant: list[str] = Field([], max_length=10_000)
    revoke: list[str] = Field([], max_length=10_000)


class Audience(Query):
    user: str = ""
    conversation: str = ""
    format: Literal["openai", "responses", "anthropic", "gemini", "mcp"] = "openai"


class Served(BaseModel):
    tools: list[dict[str, Any]]
    versions: dict[str, int]


def _show_key(key: models.AgentKey) -> dict[str, Any]:
    return {name: getattr(key, name) for name in Key.model_fields}


def _show(who: Actor, agent: models.Agent) -> dict[str, Any]:
    keys = [_show_key(key) for key in selectors.working_keys(who, agent)]
    times = {"created_at": agent.created_at, "fetched_at": agent.fetched_at}
    return {"name": agent.name, "team": agent.team_id, **agent.settings.model_dump(), **times, "keys": keys}


@about(Thing.AGENT, write=Verb.CHANGE)
@describe("GET", "List agents", query=PageQuery, answer=Agent, many=True)
@describe("POST", "Create an agent", body=NewAgent, answer=AgentWithKey, status=201)
@api_view(["GET", "POST"])
def agents(request: Request) -> Response:
    if request.method == "POST":
        new = NewAgent.parse(body(request))
        created, key = service.create_agent(
            actor(request), new.name, new.model_dump(exclude={"name", "team"}), team=new.team
        )
        return Response(_show(actor(request), created) | {"key": key}, status=201)
    rows = selectors.agents_with_keys(actor(request))
    return paged(request, rows, partial(_show, actor(request)), query(request, PageQuery), order="name")


@about(Thing.AGENT, write=Verb.CHANGE)
@describe("GET", "Get an agent", answer=Agent)
@describe(
    "PATCH", "Change, disable or move an agent", body=without_defaults("AgentSettings", AgentChange), answer=Agent
)
@api_view(["GET", "PATCH"])
def agent(request: Request, name: str) -> Response:
    if request.method == "PATCH":
        changes = body(request)
        if not move_if_asked(actor(request), changes, "agents", selectors.get_agent(actor(request), name)):
            service.update_agent(actor(request), name, changes)
    return Response(_show(actor(request), selectors.get_agent(actor(request), name)))


@about(Thing.AGENT, write=Verb.CHANGE)
@describe("GET", "List an agent's keys", query=PageQuery, answer=Key, many=True)
@describe("POST", "Rotate an agent's key", body=Rotation, answer=AgentWithKey, status=201)
@api_view(["GET", "POST"])
def keys(request: Request, name: str) -> Response:
    if request.method == "POST":
        key = service.rotate_key(actor(request), name, Rotation.parse(body(request)).overlap_s)
        return Response(_show(actor(request), selectors.get_agent(actor(request), name)) | {"key": key}, status=201)
    rows = selectors.keys_of(actor(request), selectors.get_agent(actor(request), name))
    return paged(request, rows, _show_key, query(request, PageQuery))


@about(Thing.AGENT, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("DELETE", "Revoke a key", status=204)
@api_view(["DELETE"])
def key(request: Request, name: str, key_id: int) -> Response:
    service.revoke_key(actor(request), name, key_id)
    return Response(status=204)


@about(Thing.AGENT, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Grant or revoke skills", body=AccessChange, status=204, details="Edits those skills' allowlists.")
@api_view(["POST"])
def access(request: Request, name: str) -> Response:
    asked = AccessChange.parse(body(request))
    skill_settings.set_access(actor(request), name, grant=asked.grant, revoke=asked.revoke)
    return Response(status=204)


@about(Thing.AGENT)
@describe("GET", "See what an agent is served", query=Audience, answer=Served, details="It does not count as a fetch.")
@api_view(["GET"])
def tools(request: Request, name: str) -> Response:
    asked = query(request, Audience)
    found = selectors.get_agent(actor(request), name)
    offered = fresh_snapshot().offered(Caller(name, asked.user, asked.conversation)) if found.settings.enabled else []
    rendered = [render_tool(tool.definition, asked.format) for tool in offered]
    return Response({"tools": rendered, "versions": {tool.name: tool.number for tool in offered}})


urlpatterns = [
    path("agents", agents),
    path("agents/<name>", agent),
    path("agents/<name>/keys", keys),
    path("agents/<name>/keys/<int:key_id>", key),
    path("agents/<name>/access", access),
    path("agents/<name>/tools", tools),
]
