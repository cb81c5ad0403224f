"""One skill: what it is, who may call it, and archiving."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app.models import Agent
from agents_app.releases import skill_settings
from console.shared.access import about, actor
from console.web.forms import choices
from console.web.forms.editor.parameter_rows import rows_of
from console.web.forms.merging import MergingForm
from console.web.forms.stale import in_turn
from console.web.responses import expected_revision, render
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.definition.fields import Definition
from skills_app.core.definition.workflows import inputs
from skills_app.models import Skill
from skills_app.models.skills import EVERYONE
from skills_app.skills.selectors import get_skill


@about(Thing.SKILL)
def skill(request: HttpRequest, name: str) -> HttpResponse:
    found = get_skill(actor(request), name)
    version = found.current
    workflows = Skill.objects.filter(archived=False, shown__steps__contains=[name]).order_by("name")
    context = {
        "skill": found,
        "version": version,
        "definition": version.definition,
        "parameters": [(row, version.definition.bind.get(row.name)) for row in rows_of(version.definition.parameters)],
        "chain": _chain(version.definition),
        "workflows": workflows.values_list("name", flat=True),
        "files": version.bundle.files.order_by("path").values_list("path", flat=True) if version.bundle else [],
    }
    return render(request, "skills/overview.html", context)


def _chain(definition: Definition) -> list[dict[str, Any]]:
    names = [step.skill for step in definition.steps]
    skills = Skill.objects.select_related("shown").in_bulk(names, field_name="name")
    return [
        {
            "step": step,
            "skill": skills[step.skill],
            "inputs": inputs(step, skills[step.skill].current.definition).items(),
            "outputs": step.output_mapping.items(),
        }
        for step in definition.steps
    ]


class AccessForm(MergingForm):
    allowlist = forms.MultipleChoiceField(required=False)


@about(Thing.SKILL, write=Verb.CHANGE)
@in_turn
def access(request: HttpRequest, name: str) -> HttpResponse:
    found, agents = get_skill(actor(request), name), list(Agent.objects.order_by("name"))
    form = AccessForm(request.POST or None, initial={"allowlist": found.allowlist})
    choices.offer(form, "allowlist", {each: each for each in (EVERYONE, *(agent.name for agent in agents))})
    if form.is_valid():
        allowlist = form.cleaned_data["allowlist"]
        if EVERYONE in allowlist and EVERYONE not in request.POST.getlist("allowlist"):
            # Saving would claim that the agents left unticked are shut out.
            text = _("Someone else opened it to every agent in the meantime. Untick that to keep to your choice.")
            form.add_error("allowlist", text)
        else:
            skill_settings.update_skill(actor(request), name, {"allowlist": allowlist})
            messages.success(request, _("Access is saved. Agents follow it at once."))
            return redirect("skill-access", name)
    chosen = set(form["allowlist"].value() or ())
    agents.sort(key=lambda agent: agent.name not in chosen)
    context = {"skill": found, "form": form, "agents": agents, "chosen": chosen, "everyone": EVERYONE in chosen}
    return render(request, "skills/access.html", context)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def archive(request: HttpRequest, name: str) -> HttpResponse:
    archived = request.POST.get("archived") == "true"
    skill_settings.update_skill(actor(request), name, {"archived": archived}, expected_revision(request))
    text = _("%(name)s is archived. Its versions and calls are kept.") if archived else _("%(name)s is restored.")
    messages.success(request, text % {"name": name})
    return redirect("skill", name)


urlpatterns = [
    path("skills/<name>", skill, name="skill"),
    path("skills/<name>/access", access, name="skill-access"),
    path("skills/<name>/archive", archive, name="skill-archive"),
]
