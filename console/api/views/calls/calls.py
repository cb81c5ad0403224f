"""Reading the call log, and deciding, cancelling or settling a call."""

from typing import Any

from asgiref.sync import async_to_sync
from django.http import HttpResponseBase
from django.urls import path
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app import pipeline
from agents_app.call_log.search import CallFilter
from agents_app.call_log.selectors import find_calls
from agents_app.pipeline.long_calls import cancelling
from console.api.base import PageQuery, Query, body, describe, listing, query
from console.shared import call_files, calls_csv
from console.shared.access import about, actor
from console.shared.calls_json import ListedCall, LoggedCall, listed, logged
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.values.typed_input import Strict


class CallQuery(Query, CallFilter):
    pass


class CallPage(PageQuery, CallFilter):
    pass


class Decision(Strict):
    approve: bool


class Revealed(Strict):
    arguments: dict[str, Any] = Field(
        description="With `sensitive` values. Credentials and bound values stay as logged."
    )


class Finding(Strict):
    happened: bool = Field(description="Whether the action took effect.")
    note: str = Field("", max_length=2000, description="How that is known. The agent can read it.")


@about(Thing.CALL)
@describe(
    "GET",
    "List calls, newest first",
    query=CallPage,
    answer=ListedCall,
    many=True,
    details="A long search, or very large calls, can make a page short or empty. Follow `next` until it is null.",
)
@api_view(["GET"])
def call_list(request: Request) -> Response:
    page = query(request, CallPage)
    found = find_calls(actor(request), page, page.after, page.limit)
    return listing(request, map(listed, found.calls), found.after)


@about(Thing.CALL)
@describe("GET", "Download calls as CSV", query=CallQuery, answer=bytes)
@api_view(["GET"])
def download(request: Request) -> HttpResponseBase:
    return calls_csv.download(actor(request), query(request, CallQuery))


@about(Thing.CALL)
@describe("GET", "Read a call", answer=LoggedCall)
@api_view(["GET"])
def one_call(request: Request, call_id: str) -> Response:
    return Response(logged(actor(request), call_id))


@about(Thing.CALL, read=Verb.DECIDE)  # An approver must be able to read the files of a held call.
@describe("GET", "Download one of a call's files", answer=bytes)
@api_view(["GET"])
def one_file(request: Request, call_id: str, number: int) -> HttpResponseBase:
    return call_files.response(actor(request), call_id, number)


@about(Thing.CALL, read=Verb.DECIDE, write=Verb.DECIDE)
@describe("POST", "Approve or decline a held call", body=Decision, answer=LoggedCall, details="Approving runs it.")
@api_view(["POST"])
def decision(request: Request, call_id: str) -> Response:
    given = Decision.parse(body(request))
    async_to_sync(pipeline.decide)(actor(request), call_id, given.approve)
    return Response(logged(actor(request), call_id))


@about(Thing.CALL, read=Verb.SETTLE, write=Verb.SETTLE)
@describe(
    "POST",
    "Cancel a long call",
    answer=LoggedCall,
    details="A step's id cancels its workflow. A held call is declined, and one that has ended stays as it is.",
)
@api_view(["POST"])
def cancel(request: Request, call_id: str) -> Response:
    async_to_sync(cancelling.cancel)(actor(request), call_id)
    return Response(logged(actor(request), call_id))


@about(Thing.CALL, read=Verb.DECIDE, write=Verb.DECIDE)
@describe("POST", "Reveal a held call's sensitive arguments", answer=Revealed, details="Each request is audited.")
@api_view(["POST"])
def reveal(request: Request, call_id: str) -> Response:
    return Response({"arguments": async_to_sync(pipeline.reveal)(actor(request), call_id)})


@about(Thing.CALL, read=Verb.SETTLE, write=Verb.SETTLE)
@describe("POST", "Record what became of an unknown action", body=Finding, answer=LoggedCall)
@api_view(["POST"])
def outcome(request: Request, call_id: str) -> Response:
    finding = Finding.parse(body(request))
    pipeline.record_finding(actor(request), call_id, finding.happened, finding.note)
    return Response(logged(actor(request), call_id))


@about(Thing.CALL, read=Verb.SETTLE, write=Verb.SETTLE)
@describe("DELETE", "Mark a late answer that contradicts a finding as dealt with", answer=LoggedCall)
@api_view(["DELETE"])
def conflict(request: Request, call_id: str) -> Response:
    pipeline.resolve_conflict(actor(request), call_id)
    return Response(logged(actor(request), call_id))


urlpatterns = [
    path("calls", call_list),
    path("calls.csv", download),
    path("calls/<call_id>", one_call),
    path("calls/<call_id>/files/<int:number>", one_file),
    path("calls/<call_id>/decision", decision),
    path("calls/<call_id>/cancel", cancel),
    path("calls/<call_id>/reveal", reveal),
    path("calls/<call_id>/outcome", outcome),
    path("calls/<call_id>/conflict", conflict),
]
