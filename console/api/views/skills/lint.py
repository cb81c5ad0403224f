"""Advice on a definition."""

from django.urls import path
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from console.api.base import Query, body, describe, query
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.definition.fields import parse_definition
from skills_app.skills.advice import Advice, advise
from skills_app.skills.selectors import get_skill, get_version


class LintQuery(Query):
    version: int | None = None


def _show(advice: Advice) -> Response:
    findings = [{"code": each.code, "field": each.field, "message": each.message} for each in advice.findings]
    return Response({"tokens": advice.tokens, "findings": findings})


@about(Thing.SKILL, write=Verb.READ)
@describe("POST", "Lint a definition", body=dict, details="The body is a definition. Nothing is stored.")
@api_view(["POST"])
def lint(request: Request) -> Response:
    return _show(advise(actor(request), parse_definition(body(request))))


@about(Thing.SKILL)
@describe("GET", "Lint a stored version", query=LintQuery, details="The live version by default.")
@api_view(["GET"])
def lint_version(request: Request, name: str) -> Response:
    skill, number = get_skill(actor(request), name), query(request, LintQuery).version
    version = skill.current if number is None else get_version(actor(request), skill, number)
    return _show(advise(actor(request), version.definition))


urlpatterns = [path("lint", lint), path("skills/<name>/lint", lint_version)]
