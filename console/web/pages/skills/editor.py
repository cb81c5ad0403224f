"""Creating, cloning and editing a skill."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.translation import gettext as _

from agents_app.agents.selectors import agent_names
from agents_app.releases import creating
from console.shared.access import about, actor
from console.web.forms.editor.combining import combine
from console.web.forms.editor.comparison import clashing, compare
from console.web.forms.editor.definition_form import DefinitionForm
from console.web.forms.editor.parameter_rows import TYPES, Row
from console.web.forms.editor.starting_point import cloned, starting_point, with_example
from console.web.forms.fields import refusals_on
from console.web.forms.stale import in_turn
from console.web.responses import render
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.core import formats
from skills_app.core.definition.fields import HttpExecutor
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.skills.editing import create_version
from skills_app.skills.selectors import get_skill, newest_version

if TYPE_CHECKING:
    from skills_app.models import Skill, Version

# The collapsible sections of the form. A section starts open if one of its fields is filled in or has an error.
_SECTIONS = {
    "arguments": ("bind", "ask_user", "rules", "requires", "strict"),
    "request": tuple(
        f"executor_{name}"
        for name in HttpExecutor.model_fields.keys() - {"type", "connection", "method", "path", "poll"}
    ),
    "poll": ("executor_poll",),
    "confirmation": ("confirmation_policy", "confirm_by", "risk", "confirmation_message", "confirmation_ttl_s"),
    "result": ("output_fields", "output_labels", "max_results", "max_chars", "returns", "sensitive"),
    "routing": ("group", "tags", "examples", "core"),
    "instructions": ("instructions", "extra"),
}


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
def new_skill(request: HttpRequest) -> HttpResponse:
    source = request.GET.get("clone", "")
    form = DefinitionForm(actor(request), request.POST or None, cloned(actor(request), source))
    allowlist = request.POST.getlist("allowlist")
    if form.is_valid():
        with refusals_on(form):
            skill = creating.create_skill(
                actor(request),
                form.definition(),
                allowlist=allowlist,
                files_of=source,
                team=request.POST.get("team", ""),
            )
            messages.success(request, _("%(name)s is created.") % {"name": skill.name})
            return redirect("skill", skill.name)
    agents = agent_names(actor(request))
    usual_team = get_skill(actor(request), source).team_id if source else DEFAULT_TEAM
    context = {"source": source, "agents": agents, "allowlist": allowlist, "usual_team": usual_team}
    return render(request, "editor/new.html", context | _editor_context(form))


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@in_turn
def edit_skill(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(actor(request), name)
    require(actor(request), Verb.CHANGE, skill)
    base = starting_point(actor(request), skill, request.POST.get("base") or request.GET.get("from"))
    authored = base.definition.authored()
    suggested = with_example(authored, request.GET.get("example", ""))
    form = DefinitionForm(actor(request), request.POST or None, authored, shown=suggested, team=skill.team_id)
    newest = newest_version(actor(request), skill)
    context: dict[str, Any] = {"skill": skill, "base": base, "newest": newest, "unsaved": suggested != authored}
    if form.is_valid() and (theirs := _version_saved_meanwhile(request, skill, base, newest)):
        merged = combine(authored, form.definition(), theirs.definition.authored())
        form = DefinitionForm(
            actor(request), None, theirs.definition.authored(), shown=merged.value, team=skill.team_id
        )
        news = {"their_changes": compare(base.data, theirs.data), "clashes": clashing(merged.clashes)}
        context |= news | {"conflict": True, "unsaved": True, "base": theirs}
    elif form.is_valid() and not form.changes():
        form.add_error(None, _("Nothing has changed, so there is no new version to save."))
    elif form.is_valid():
        with refusals_on(form):
            return _save_version(request, skill, base, form)
    form.fields["name"].widget.attrs["readonly"] = True
    context["seen"] = _seen_versions(request, form, context)
    return render(request, "editor/edit.html", context | _editor_context(form))


def _seen_versions(request: HttpRequest, form: DefinitionForm, context: dict[str, Any]) -> dict[str, Any]:
    """The form's hidden fields, which record the versions that the operator has seen.

    A form that is shown again with an error keeps its old values, so that a save by someone else is still noticed.
    """
    skill = context["skill"]
    now = {
        "skill": skill.name,
        "base": context["base"].number,
        "newest": context["newest"].number,
        "from_current": "true" if context["base"] == skill.current else "",
    }
    return {name: request.POST.get(name, "") for name in now} if form.is_bound else now


def _save_version(request: HttpRequest, skill: Skill, base: Version, form: DefinitionForm) -> HttpResponse:
    version = create_version(
        actor(request),
        skill.name,
        form.changes(),
        base=base.number,
        label=request.POST.get("label", "").strip(),
        note=request.POST.get("note", "").strip(),
    )
    messages.success(request, _("Version %(number)d is saved. No agent gets it yet.") % {"number": version.number})
    return redirect(reverse("skill-versions", args=[skill.name], query={"version": version.number}))


def _version_saved_meanwhile(request: HttpRequest, skill: Skill, base: Version, newest: Version) -> Version | None:
    """The version that someone else has saved or made live since the form was opened."""
    if request.POST.get("newest") != str(newest.number):
        return newest if newest != base else None
    return skill.current if request.POST.get("from_current") and skill.current != base else None


def _editor_context(form: forms.Form) -> dict[str, Any]:
    opened = {
        section
        for section, names in _SECTIONS.items()
        if any(form[name].value() or form[name].errors for name in names)
    }
    return {"form": form, "opened": opened, "formats": formats.FORMATS, "parameter_types": TYPES, "new_row": Row()}


urlpatterns = [
    path("skills/-/new", new_skill, name="skill-new"),
    path("skills/<name>/edit", edit_skill, name="skill-edit"),
]
