"""Test cases. They hold end users' messages, so viewers cannot read them."""

from dataclasses import asdict
from uuid import UUID

from django.urls import path
from pydantic import Field
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.evaluations import cases, selectors
from console.api.base import PageQuery, Query, body, describe, form_fields, multipart, paged, query, uploaded_file
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.evaluations.case_files import MAX_BYTES
from skills_app.core.values.user_files import ENCODING_HELP


class Upload(Query):
    agent: str = Field("", description="For the rows that name none.")
    encoding: str = Field("", description=ENCODING_HELP)


class CaseQuery(PageQuery):
    skill: str = ""
    agent: str = ""


@about(Thing.TEST_CASE, write=Verb.CHANGE)
@describe("GET", "List test cases", query=CaseQuery, many=True)
@describe("POST", "Add a test case", body=cases.CaseFields, status=201)
@api_view(["GET", "POST"])
def all_cases(request: Request) -> Response:
    if request.method == "POST":
        return Response(cases.describe_case(cases.create_case(actor(request), body(request))), status=201)
    filters = query(request, CaseQuery)
    rows = selectors.find_cases(actor(request), skill=filters.skill, agent=filters.agent)
    return paged(request, rows, cases.describe_case, filters, order="id")


@about(Thing.TEST_CASE, write=Verb.CHANGE)
@describe("GET", "Get a test case")
@describe("PATCH", "Change a test case", body=dict, details="An omitted field is unchanged.")
@describe("DELETE", "Remove a test case", status=204)
@api_view(["GET", "PATCH", "DELETE"])
def case(request: Request, case_id: int) -> Response:
    if request.method == "DELETE":
        cases.delete_case(actor(request), case_id)
        return Response(status=204)
    if request.method == "PATCH":
        return Response(cases.describe_case(cases.update_case(actor(request), case_id, body(request))))
    return Response(cases.describe_case(selectors.get_case(actor(request), case_id)))


@about(Thing.TEST_CASE, write=Verb.CHANGE)
@describe("POST", "Import test cases from CSV, JSON Lines or a workbook", body=multipart(Upload, required=["file"]))
@api_view(["POST"])
def import_cases(request: Request) -> Response:
    form, file = Upload.parse(form_fields(request)), uploaded_file(request)
    return Response(asdict(cases.import_cases(actor(request), file.read(MAX_BYTES + 1), **form.model_dump())))


@about(Thing.TEST_CASE, write=Verb.CHANGE)
@describe("POST", "Make a test case from a logged call", body=cases.TypedMessage, status=201)
@api_view(["POST"])
def case_from_call(request: Request, call_id: UUID) -> Response:
    typed = cases.TypedMessage.parse(body(request))
    return Response(cases.describe_case(cases.case_from_call(actor(request), call_id, typed.message)), status=201)


urlpatterns = [
    path("test-cases", all_cases),
    path("test-cases/import", import_cases),
    path("test-cases/<int:case_id>", case),
    path("calls/<uuid:call_id>/test-case", case_from_call),
]
