"""What routing does, and why."""

from dataclasses import asdict

from django.urls import path
from pydantic import BaseModel, Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.routing import selectors
from agents_app.routing.ranker.questions import Kind
from agents_app.routing.selection import why
from agents_app.routing.selection.inspection import Inspection, SimilarSkills, TriedMessage
from console.api.base import Query, describe, query
from console.shared.access import about, actor
from console.shared.snapshot import fresh_snapshot
from skills_app.accounts.policy import Thing
from skills_app.core.calls.vocabulary import Caller


class MessageQuery(Query):
    agent: str
    message: str = ""
    user: str = Field("", max_length=256)
    conversation: str = Field("", max_length=256)
    limit: int | None = Field(None, ge=1, le=1000, description="The agent's `skill_limit` by default.")

    def tried(self) -> TriedMessage:
        return TriedMessage(Caller(self.agent, self.user, self.conversation), self.message, self.limit)


class PairsQuery(Query):
    agent: str
    limit: int = Field(20, ge=1, le=1000)


class ConfusablePairs(BaseModel):
    ranker: Kind
    pairs: list[SimilarSkills]


class RankerStatus(BaseModel):
    model: str
    state: str = Field(
        description="off, unsupported (a local model cannot run on this Python), idle (not needed yet), "
        "loading, embedding, ready or failed."
    )
    waiting: int = Field(description="Texts still to embed.")
    error: str


class GateResult(BaseModel):
    gate: why.Name
    outcome: why.Outcome
    findings: list[str]


class WhyNotUsed(BaseModel):
    blocked_by: why.Name | None
    gates: list[GateResult]


@about(Thing.SKILL)
@describe("GET", "Get the state of the embedding model", answer=RankerStatus, details="On the machine that answers.")
@api_view(["GET"])
def status(request: Request) -> Response:
    return Response(asdict(selectors.model_status(actor(request))))


@about(Thing.SKILL)
@describe("GET", "Try a message", query=MessageQuery, answer=Inspection, details="The selection, with its reasons.")
@api_view(["GET"])
def selection(request: Request) -> Response:
    tried = query(request, MessageQuery).tried()
    return Response(selectors.try_message(actor(request), fresh_snapshot(), tried).model_dump())


@about(Thing.SKILL)
@describe("GET", "List the skills that are most easily confused", query=PairsQuery, answer=ConfusablePairs)
@api_view(["GET"])
def confusable(request: Request) -> Response:
    asked = query(request, PairsQuery)
    ranker, pairs = selectors.easily_confused(actor(request), fresh_snapshot(), asked.agent, asked.limit)
    return Response(ConfusablePairs(ranker=ranker, pairs=pairs).model_dump())


@about(Thing.SKILL)
@describe("GET", "Find why a skill is not used", query=MessageQuery, answer=WhyNotUsed)
@api_view(["GET"])
def why_not_used(request: Request, name: str) -> Response:
    tried = query(request, MessageQuery).tried()
    verdict = selectors.why_not_used(actor(request), fresh_snapshot(), name, tried)
    return Response({"blocked_by": verdict.blocked_by, "gates": [gate._asdict() for gate in verdict.gates]})


urlpatterns = [
    path("routing", status),
    path("routing/selection", selection),
    path("routing/confusable", confusable),
    path("skills/<name>/why", why_not_used),
]
