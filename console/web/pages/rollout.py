"""A skill's rollout: who gets the candidate, and how it is doing."""

from typing import Any

from django.contrib import messages
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app.releases import comparison, gate, outcomes, preview, publishing, ramp
from console.shared.access import about, actor
from console.web.forms.editor.comparison import compare
from console.web.forms.fields import refusals_on
from console.web.forms.rollout_form import RolloutForm
from console.web.forms.stale import in_turn
from console.web.responses import is_htmx, render, whole_number
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Conflict
from skills_app.core.guard.harm import ALPHA
from skills_app.core.text import Text
from skills_app.models import AuditRecord, Skill, Version
from skills_app.notifications.outbox import GUARD_ROLLBACK
from skills_app.skills.selectors import get_skill

TONES = {"worse": "bad", "suspicious": "warn", "slower": "warn", "better": "good", "no_difference": "good"}
RELEASE_ACTIONS = ("rollout.set", "rollout.end", GUARD_ROLLBACK, "skill.publish", "skill.rollback", "gate.override")


@about(Thing.SKILL, write=Verb.CHANGE)
@in_turn
def rollout_page(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(actor(request), name)
    if is_htmx(request):
        stale = request.GET.get("revision") != str(skill.revision)
        return render(request, "rollouts/news.html", _status(skill) | {"stale": stale})
    version = _chosen(request, skill)
    form = RolloutForm(skill, version.number if version else None, request.POST or None)
    if form.is_bound:
        with refusals_on(form):
            _require_same_release(request, skill)
            if form.is_valid():
                publishing.set_rollout(actor(request), name, form.plan())
                messages.success(request, _("v%(version)d is now at %(percent)d%%.") % form.cleaned_data)
                return redirect("skill-rollout", name)
    context = _status(skill) | (_choice(skill, version) if version else {}) | {"form": form}
    return render(request, "rollouts/page.html", context)


def _chosen(request: HttpRequest, skill: Skill) -> Version | None:
    """The version that was asked for, else the candidate, else one that waits. Never one that was withdrawn."""
    asked = whole_number(request.POST.get("version") or request.GET.get("version")) or 0
    rollout = publishing.rollout_of(skill)
    found = skill.versions.exclude(id=skill.live_id or 0).filter(number=asked).first()
    return found or (rollout.version if rollout else skill.waiting)


def _release(skill: Skill) -> str:
    """Changes when a version goes live or a rollout starts or ends. Unlike a revision, it outlasts the ramp's steps."""
    latest = skill.versions.aggregate(retired=Max("retired_at"), tried=Max("tried_at"))
    return f"{skill.live_id} {publishing.rollout_of(skill) is None} {latest['retired']} {latest['tried']}"


def _require_same_release(request: HttpRequest, skill: Skill) -> None:
    if request.POST.get("release") != _release(skill):
        raise Conflict(Text("Someone else changed {name} in the meantime. Nothing was saved.", name=skill.name))


def _status(skill: Skill) -> dict[str, Any]:
    history = list(AuditRecord.objects.filter(skill=skill.name, action__in=RELEASE_ACTIONS).order_by("-id")[:8])
    context = {"skill": skill, "release": _release(skill), "history": history, "threshold": round(1 / ALPHA)}
    if (rollout := publishing.rollout_of(skill)) is None:
        if history and (last := history[0]).action == GUARD_ROLLBACK and last.before:
            failure = outcomes.typical_harm(skill.name, last.before["version"], last.at)
            return context | {"guarded": last, "failure": failure}
        return context
    compared = comparison.compare(rollout)
    sides = [compared.live, compared.candidate, *([compared.pinned] if compared.pinned.calls else [])]
    shown = {"rollout": rollout, "compared": compared, "sides": sides, "tone": TONES.get(compared.verdict, "")}
    return context | shown | {"ramp": ramp.progress(rollout)}


def _choice(skill: Skill, version: Version) -> dict[str, Any]:
    """What depends on the version that is chosen in the form."""
    evaluation = gate.deciding_evaluation(skill, version)
    return {
        "version": version,
        "is_rollback": gate.is_rollback(skill, version),
        "changes": compare(skill.live.data, version.data) if skill.live else [],
        "warnings": publishing.warnings(version),
        "gate_closed": gate.is_closed(skill, version),
        "evaluation": evaluation,
        "needs_model": evaluation and not gate.counts(evaluation),
    }


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def preview_change(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(actor(request), name)
    form = RolloutForm(skill, whole_number(request.POST.get("version")), request.POST)
    if not form.is_valid():
        return HttpResponse()
    plan = {field: form.cleaned_data[field] for field in ("version", "percent", "agents", "users")}
    return render(
        request, "rollouts/preview.html", {"preview": preview.preview(skill, publishing.RolloutPlan.parse(plan))}
    )


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def end(request: HttpRequest, name: str) -> HttpResponse:
    _require_same_release(request, get_skill(actor(request), name))
    publishing.end_rollout(actor(request), name)
    messages.success(request, _("The rollout has ended."))
    return redirect("skill-rollout", name)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def publish(request: HttpRequest, name: str) -> HttpResponse:
    _require_same_release(request, get_skill(actor(request), name))
    number = whole_number(request.POST.get("version")) or 0
    asked = publishing.Publication.parse({"version": number, "override": request.POST.get("override", "")})
    publishing.publish(actor(request), name, asked.version, override=asked.override)
    messages.success(request, _("v%(version)d is now live for everyone.") % {"version": number})
    return redirect("skill-rollout", name)


urlpatterns = [
    path("skills/<name>/rollout", rollout_page, name="skill-rollout"),
    path("skills/<name>/rollout/preview", preview_change, name="rollout-preview"),
    path("skills/<name>/rollout/end", end, name="rollout-end"),
    path("skills/<name>/rollout/publish", publish, name="rollout-publish"),
]
