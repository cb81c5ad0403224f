"""One skill: what it is, who may call it, and archiving."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from agents_app.agents.selectors import find_agents
from agents_app.releases import skill_settings
from agents_app.releases.selectors import get_rollout
from console.shared.access import about, actor
from console.web.forms import choices
from console.web.forms.editor.parameter_rows import rows_of
from console.web.forms.fields import LinesField, refusals_on, textarea
from console.web.forms.merging import MergingForm
from console.web.forms.stale import in_turn
from console.web.responses import expected_revision, render
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.teams import several_teams
from skills_app.core.definition.fields import Definition
from skills_app.core.definition.workflows import inputs
from skills_app.core.values.names import EVERYONE
from skills_app.skills.selectors import file_paths, get_skill, skills_by_name, waiting_version, workflows_with_step
from skills_app.skills.sharing import shared_skill

if TYPE_CHECKING:
    from skills_app.models import Skill


@about(Thing.SKILL)
def skill(request: HttpRequest, name: str) -> HttpResponse:
    who = actor(request)
    if shared := shared_skill(who, name):
        return render(request, "teams/shared_skill.html", {"shared": shared})
    found = get_skill(who, name)
    version = found.current
    context = {
        "skill": found,
        "version": version,
        "definition": version.definition,
        "parameters": [(row, version.definition.bind.get(row.name)) for row in rows_of(version.definition.parameters)],
        "chain": _steps(who, version.definition),
        "workflows": workflows_with_step(who, name),
        "files": file_paths(who, version),
        "waiting": waiting_version(who, found) if _is_served_without_rollout(who, found) else None,
    }
    return render(request, "skills/overview.html", context)


def _is_served_without_rollout(who: Actor, found: Skill) -> bool:
    """Only then does the page mention a version that waits for release. Any other state is more urgent news."""
    return found.enabled and not found.archived and bool(found.open_to) and not get_rollout(who, found)


def _steps(who: Actor, definition: Definition) -> list[dict[str, Any]]:
    skills = skills_by_name(who, (step.skill for step in definition.steps))
    return [
        {
            "step": step,
            "skill": skills[step.skill],
            "inputs": inputs(step, skills[step.skill].current.definition).items(),
            "outputs": step.output_mapping.items(),
        }
        for step in definition.steps
        if step.skill in skills  # The steps of an archived workflow may have moved to another team.
    ]


class AccessForm(MergingForm):
    allowlist = forms.MultipleChoiceField(required=False)
    others = LinesField(
        label=gettext_lazy("Other teams"),
        required=False,
        help_text=gettext_lazy("One on each line: an agent's name, or team:NAME for every agent of that team."),
        widget=textarea(3, mono=True),
    )


@about(Thing.SKILL, write=Verb.CHANGE)
@in_turn
def access(request: HttpRequest, name: str) -> HttpResponse:
    found = get_skill(actor(request), name)
    agents = [agent for agent in find_agents(actor(request)) if agent.team_id == found.team_id]
    own = {each: each for each in (EVERYONE, *(agent.name for agent in agents))}
    others = [entry for entry in found.allowlist if entry not in own]
    stored = {"allowlist": [entry for entry in found.allowlist if entry in own], "others": others}
    form = AccessForm(request.POST or None, initial=stored)
    choices.offer(form, "allowlist", own)
    if not others and not several_teams():
        del form.fields["others"]
    if form.is_valid():
        allowlist, ticked = form.cleaned_data["allowlist"], set(request.POST.getlist("allowlist"))
        if EVERYONE in allowlist and EVERYONE not in ticked:
            # Someone else's `*` was merged in. If it were saved, the operator would wrongly believe that the agents
            # they left unticked are shut out.
            text = _("Someone else opened it to every agent in the meantime. Untick that to keep to your choice.")
            form.add_error("allowlist", text)
        elif EVERYONE in allowlist and EVERYONE not in found.allowlist and (revoked := ticked - set(allowlist)):
            text = _("Someone else shut out %(names)s in the meantime. Save again to open it to every agent anyway.")
            form.add_error("allowlist", text % {"names": ", ".join(sorted(revoked))})
        else:
            with refusals_on(form):
                entries = [*allowlist, *form.cleaned_data.get("others", ())]
                skill_settings.update_skill(actor(request), name, {"allowlist": entries})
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
