"""The editor's advice, refreshed as the author types."""

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_POST

from agents_app.advice import advise
from console.access import allow
from console.web.responses import render
from skills_app.core import jsontext
from skills_app.core.definition import parse_definition
from skills_app.core.errors import Refusal


@allow(read="editor", write="editor")
@require_POST
def lint(request: HttpRequest) -> HttpResponse:
    try:
        advice = advise(parse_definition(jsontext.loads(request.POST.get("definition", ""))))
    except (ValueError, Refusal):  # Half-typed, which the editor itself points out.
        advice = None
    return render(request, "evaluations/lint.html", {"advice": advice})


urlpatterns = [path("skills/-/lint", lint, name="skill-lint")]
