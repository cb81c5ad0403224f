"""The playground, and an agent's ready snippets."""

from typing import Any

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.agents.selectors import get_agent
from agents_app.chat import playground
from agents_app.chat.playground import PlaygroundCall, PlaygroundChat, Replay
from agents_app.pipeline import Answer
from console.api.base import body, describe
from console.shared.access import about, actor
from console.shared.calls_json import LoggedCall, logged
from console.shared.snapshot import fresh_snapshot
from console.shared.snippets import snippets
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb

_HELD = "An action is held after the precheck. Decide it with `POST /calls/{call_id}/decision`."


# These two classes exist only to name their schemas in the OpenAPI document.
class ChatTrial(PlaygroundChat):
    pass


class CallTrial(PlaygroundCall):
    pass


class OfferedSkill(BaseModel):
    name: str
    version: int
    tokens: int = Field(description="An estimate.")


class ChatTurn(BaseModel):
    offered: list[OfferedSkill]
    message: dict[str, Any] = Field(description="What the model said.")
    calls: list[LoggedCall]


class ChatOutcome(BaseModel):
    message: dict[str, Any] = Field(description="Append it to `messages` to go on.")
    finish_reason: str
    usage: dict[str, int]
    resumed: list[LoggedCall] = Field(description="The calls that the last message left open.")
    turns: list[ChatTurn]


class Snippets(BaseModel):
    curl: str
    client: str
    openai: str
    mcp: str
    claude_code: str
    claude_desktop: str
    cursor: str
    vs_code: str
    gemini_cli: str
    codex: str
    sync: str


def _shown(who: Actor, answers: list[Answer]) -> list[dict[str, Any]]:
    return [logged(who, answer.call_id) for answer in answers if answer.call_id]


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
@describe("POST", "Chat as an agent, and see each turn", body=ChatTrial, answer=ChatOutcome)
@api_view(["POST"])
def chat(request: Request) -> Response:
    reply = playground.chat(actor(request), ChatTrial.parse(body(request)))
    turns = [
        {"offered": playground.offered(turn), "message": turn.message, "calls": _shown(actor(request), turn.answers)}
        for turn in reply.turns
    ]
    ending = {"message": reply.message, "finish_reason": reply.finish_reason, "usage": reply.usage}
    return Response(ending | {"resumed": _shown(actor(request), reply.resumed), "turns": turns})


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
@describe("POST", "Try one skill without a model", body=CallTrial, answer=LoggedCall, details=_HELD)
@api_view(["POST"])
def call(request: Request) -> Response:
    answer = playground.call(actor(request), CallTrial.parse(body(request)))
    return Response(logged(actor(request), answer.call_id))


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
@describe("POST", "Replay a logged query, on any version", body=Replay, answer=LoggedCall)
@api_view(["POST"])
def replay(request: Request, call_id: str) -> Response:
    answer = playground.replay(actor(request), call_id, Replay.parse(body(request)))
    return Response(logged(actor(request), answer.call_id))


@about(Thing.AGENT)
@describe("GET", "Get code that connects an agent", answer=Snippets)
@api_view(["GET"])
def agent_snippets(request: Request, name: str) -> Response:
    agent = get_agent(actor(request), name)
    return Response(snippets(fresh_snapshot(), agent.name))


urlpatterns = [
    path("playground/chat", chat),
    path("playground/calls", call),
    path("calls/<call_id>/replay", replay),
    path("agents/<name>/snippets", agent_snippets),
]
