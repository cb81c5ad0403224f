"""The parts of the editor that redraw while the operator types. They store nothing."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from console.shared.access import about, actor
from console.web.forms.editor.comparison import compare
from console.web.forms.editor.definition_form import DefinitionForm
from console.web.forms.editor.parameter_rows import TYPES, Row, fits_rows, rows_of
from console.web.forms.editor.starting_point import cloned, starting_point
from console.web.forms.fields import pretty, refusals_on
from console.web.responses import render
from skills_app.accounts.policy import Thing, Verb
from skills_app.core import formats
from skills_app.core.definition.fields import parse_definition
from skills_app.core.definition.parameters import object_schema
from skills_app.core.errors import Refusal
from skills_app.core.values import jsontext
from skills_app.skills.advice import advise
from skills_app.skills.selectors import checked_definition, get_skill


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    name, source = request.POST.get("skill"), request.POST.get("clone", "")
    base = starting_point(actor(request), get_skill(actor(request), name), request.POST.get("base")) if name else None
    form = DefinitionForm(
        actor(request), request.POST, base.definition.authored() if base else cloned(actor(request), source)
    )
    context: dict[str, Any] = {"form": form, "base": base}
    if form.is_valid() and {"name", "description"} <= form.definition().keys():
        with refusals_on(form):
            team = base.skill.team_id if base else request.POST.get("team", "")
            definition = checked_definition(actor(request), form.definition(), form.has_code, team)
            chosen = request.POST.get("format", "")
            context |= {
                "tool": formats.render_tool(definition, chosen if chosen in formats.FORMATS else "openai"),
                "is_text": chosen == "prompt",
                "losses": formats.losses(definition),
                "changes": compare(base.data, definition.data()) if base else [],
                "lint_input": jsontext.dumps(definition.data()),
            }
    return render(request, "editor/preview.html", context)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def parameters(request: HttpRequest) -> HttpResponse:
    """Switches the parameters between rows and JSON. If they cannot be converted, they stay as they were typed."""
    form = DefinitionForm(actor(request), request.POST, {})
    errors = list(form["parameters"].errors)
    rows, text = form.rows, request.POST.get("parameters")
    if not errors:
        schema = form.cleaned_data["parameters"]
        if rows is not None:
            rows, text = None, pretty(schema)
        elif fits_rows(schema):
            schema = object_schema(schema)
            rows, text = rows_of(schema), pretty(schema)
        else:
            errors = [_("The form needs a JSON object whose properties are an object.")]
    context = {"rows": rows, "schema": text, "errors": errors, "parameter_types": TYPES, "new_row": Row()}
    return render(request, "editor/parameters.html", context)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def lint(request: HttpRequest) -> HttpResponse:
    try:
        advice = advise(actor(request), parse_definition(jsontext.loads(request.POST.get("definition", ""))))
    except (ValueError, Refusal):  # The definition is not valid yet. The preview already shows why.
        advice = None
    return render(request, "editor/advice.html", {"advice": advice})


urlpatterns = [
    path("skills/-/lint", lint, name="skill-lint"),
    path("skills/-/preview", preview, name="editor-preview"),
    path("skills/-/parameters", parameters, name="editor-parameters"),
]
