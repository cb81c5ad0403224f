"""A skill's rollout: who gets the candidate, and how it is doing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app.releases import gate, publishing, rollouts
from agents_app.releases import selectors as releases
from console.shared.access import about, actor
from console.web.forms.editor.comparison import compare
from console.web.forms.fields import refusals_on
from console.web.forms.rollout_form import RolloutForm
from console.web.forms.stale import in_turn
from console.web.pages.releases.replays import replay_of_version
from console.web.responses import is_htmx, render, whole_number
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Conflict
from skills_app.core.guard.evidence import THRESHOLD
from skills_app.core.text import Text
from skills_app.notifications.events import GUARD_ROLLBACK
from skills_app.skills.selectors import get_skill

if TYPE_CHECKING:
    from skills_app.models import Skill, Version

TONES = {
    "worse": "bad",
    "failing": "bad",
    "suspicious": "warn",
    "slower": "warn",
    "picked_less": "warn",
    "better": "good",
    "no_difference": "good",
}
SHOWN_RELEASES = 8


@about(Thing.SKILL, write=Verb.CHANGE)
@in_turn
def rollout_page(request: HttpRequest, name: str) -> HttpResponse:
    who = actor(request)
    skill = get_skill(who, name)
    if is_htmx(request):
        stale = request.GET.get("revision") != str(skill.revision)
        return render(request, "rollouts/news.html", _status_context(who, skill) | {"stale": stale})
    asked = whole_number(request.POST.get("version") or request.GET.get("version")) or 0
    version = releases.version_to_roll_out(who, skill, asked)
    form = RolloutForm(who, skill, version.number if version else None, request.POST or None)
    if form.is_bound:
        with refusals_on(form):
            _require_same_release(request, skill)
            if form.is_valid():
                rollouts.set_rollout(who, name, form.plan())
                messages.success(request, _("v%(version)d is now at %(percent)d%%.") % form.cleaned_data)
                return redirect("skill-rollout", name)
    context = (
        _status_context(who, skill) | (_chosen_version_context(who, skill, version) if version else {}) | {"form": form}
    )
    return render(request, "rollouts/page.html", context)


def _require_same_release(request: HttpRequest, skill: Skill) -> None:
    """Refuse the form if someone else has released something since its page was drawn."""
    if request.POST.get("release") != releases.release_marker(actor(request), skill):
        raise Conflict(Text("Someone else changed {name} in the meantime. Nothing was saved.", name=skill.name))


def _status_context(who: Actor, skill: Skill) -> dict[str, Any]:
    history = releases.release_history(who, skill, SHOWN_RELEASES)
    context = {
        "skill": skill,
        "release": releases.release_marker(who, skill),
        "history": history,
        "threshold": THRESHOLD,
    }
    if (rollout := releases.get_rollout(who, skill)) is None:
        if history and (last := history[0]).action == GUARD_ROLLBACK and last.before:
            failure = releases.typical_harm(who, skill, last.before["version"], last.at)
            return context | {"guarded": last, "failure": failure}
        return context
    compared = releases.compare_versions(who, rollout)
    columns = 3 if compared.pinned.calls or compared.picks.pinned.offered else 2
    sides = [compared.live, compared.candidate, compared.pinned][:columns]
    shown = {"rollout": rollout, "compared": compared, "sides": sides, "tone": TONES.get(compared.verdict, "")}
    shown["picks"] = [compared.picks.live, compared.picks.candidate, compared.picks.pinned][:columns]
    shown["any"] = {row: any(getattr(side, row) for side in sides) for row in ("rescued", "declined", "bad_feedback")}
    return context | shown | {"ramp": releases.ramp_progress(who, rollout)}


def _chosen_version_context(who: Actor, skill: Skill, version: Version) -> dict[str, Any]:
    """The parts of the page that depend on which version is chosen in the form."""
    gate_state = releases.gate_state(who, skill, version)
    return {
        "version": version,
        "is_rollback": gate.is_rollback(skill, version),
        "changes": compare(skill.live.data, version.data) if skill.live else [],
        "warnings": releases.release_warnings(who, version),
        "gate_closed": gate_state.closed,
        "evaluation": gate_state.evaluation,
        "needs_model": gate_state.needs_model,
        **replay_of_version(who, skill, version),
    }


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def preview_change(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(actor(request), name)
    form = RolloutForm(actor(request), skill, whole_number(request.POST.get("version")), request.POST)
    if not form.is_valid():
        return HttpResponse()
    plan = {field: form.cleaned_data[field] for field in ("version", "percent", "agents", "users")}
    preview = releases.preview_rollout(actor(request), skill, rollouts.RolloutPlan.parse(plan))
    return render(request, "rollouts/preview.html", {"preview": preview})


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def end(request: HttpRequest, name: str) -> HttpResponse:
    _require_same_release(request, get_skill(actor(request), name))
    rollouts.end_rollout(actor(request), name)
    messages.success(request, _("The rollout has ended."))
    return redirect("skill-rollout", name)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def publish(request: HttpRequest, name: str) -> HttpResponse:
    _require_same_release(request, get_skill(actor(request), name))
    number = whole_number(request.POST.get("version")) or 0
    asked = publishing.Publication.parse({"version": number, "override": request.POST.get("override", "")})
    guard = request.POST.get("watch") != "false"
    publishing.publish(actor(request), name, asked.version, override=asked.override, guard=guard)
    messages.success(request, _("v%(version)d is now live for everyone.") % {"version": number})
    return redirect("skill-rollout", name)


urlpatterns = [
    path("skills/<name>/rollout", rollout_page, name="skill-rollout"),
    path("skills/<name>/rollout/preview", preview_change, name="rollout-preview"),
    path("skills/<name>/rollout/end", end, name="rollout-end"),
    path("skills/<name>/rollout/publish", publish, name="rollout-publish"),
]
