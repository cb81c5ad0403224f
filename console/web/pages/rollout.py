"""A skill's rollout: who gets the candidate, and how it is doing."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from agents_app import releases
from agents_app.models import Rollout
from agents_app.rollouts import comparison, gate, preview, ramp
from console.access import actor, allow
from console.web import choices
from console.web.editor.comparison import compare
from console.web.forms import LinesField, refusals_on, textarea
from console.web.responses import is_htmx, render
from skills_app.core.errors import Invalid
from skills_app.core.guard import ALPHA
from skills_app.core.text import Text
from skills_app.models import AuditRecord, Skill, Version
from skills_app.models.skills import EVERYONE
from skills_app.notifications.outbox import GUARD_ROLLBACK
from skills_app.services.skills import get_skill

FIRST_PERCENT = 10
TONES = {"worse": "bad", "suspicious": "warn", "slower": "warn", "better": "good", "no_difference": "good"}
RELEASE_ACTIONS = ("rollout.set", "rollout.end", GUARD_ROLLBACK, "skill.publish", "skill.rollback", "gate.override")


class ChangeForm(forms.Form):
    revision = forms.IntegerField(widget=forms.HiddenInput)
    override = forms.CharField(
        label=gettext_lazy("Reason for overriding the gate"),
        help_text=gettext_lazy("It goes into the audit log."),
        required=False,
        max_length=2000,
    )


class PublishForm(ChangeForm):
    version = forms.IntegerField()


class RolloutForm(ChangeForm):
    version = forms.TypedChoiceField(label=gettext_lazy("Version"), coerce=int)
    percent = forms.IntegerField(label=gettext_lazy("Percentage"), min_value=0, max_value=100)
    agents = forms.MultipleChoiceField(
        label=gettext_lazy("Agents"), required=False, widget=forms.CheckboxSelectMultiple
    )
    users = LinesField(
        label=gettext_lazy("Users"), help_text=gettext_lazy("One id on each line."), required=False, widget=textarea(2)
    )
    guard = forms.BooleanField(
        label=gettext_lazy("Guard"),
        help_text=gettext_lazy("Ends the rollout by itself if the candidate does harm."),
        required=False,
    )
    ramp = forms.BooleanField(
        label=gettext_lazy("Raise it automatically"),
        help_text=gettext_lazy("Too little data holds a step. The ramp never publishes."),
        required=False,
    )
    ramp_steps = forms.CharField(label=gettext_lazy("Steps, in percent"), required=False, max_length=200)
    ramp_minutes = forms.FloatField(label=gettext_lazy("Minutes a step"), required=False)
    ramp_subjects = forms.IntegerField(label=gettext_lazy("Subjects a step"), required=False)

    def __init__(self, skill: Skill, data: Any = None, initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, initial=initial)
        others = (
            skill.versions.exclude(id=skill.live_id or 0).order_by("-number").values_list("number", "label", "note")
        )
        self.versions = {
            number: " · ".join(filter(None, [f"v{number}", label, note[:40]])) for number, label, note in others
        }
        choices.offer(self, "version", self.versions)
        rollout = releases.rollout_of(skill)
        named = {*skill.allowlist, *(rollout.agents if rollout else ())}
        choices.offer(self, "agents", {name: name for name in choices.agents() if EVERYONE in named or name in named})

    def plan(self) -> dict[str, Any]:
        typed = self.cleaned_data
        plan = {field: typed[field] for field in ("version", "percent", "agents", "users", "guard", "override")}
        if not typed["ramp"]:
            return plan
        words = re.findall(r"[^\s,;%，、；％]+", typed["ramp_steps"])
        if not all(map(str.isdecimal, words)):
            raise Invalid.about("ramp.steps", Text("Give whole percentages, such as 5, 25, 50, 100."))
        limits = {"minutes": typed["ramp_minutes"], "subjects": typed["ramp_subjects"]}
        return plan | {"ramp": {"steps": list(map(int, words)), **limits}}


def _initial(skill: Skill, rollout: Rollout | None) -> dict[str, Any]:
    plan = releases.describe_rollout(rollout) or {"percent": FIRST_PERCENT, "guard": True}
    steps = ramp.Ramp.parse(plan.get("ramp", {}))
    return plan | {
        "revision": skill.revision,
        "ramp": "ramp" in plan,
        "ramp_steps": ", ".join(map(str, steps.steps)),
        "ramp_minutes": f"{steps.minutes:g}",
        "ramp_subjects": steps.subjects,
    }


def _blank_form(request: HttpRequest, skill: Skill) -> RolloutForm:
    rollout = releases.rollout_of(skill)
    form = RolloutForm(skill, initial=_initial(skill, rollout))
    asked = next((number for number in form.versions if str(number) == request.GET.get("version")), None)
    if asked and asked != form.initial.get("version"):
        form.initial = _initial(skill, None) | {"version": asked}
    form.initial.setdefault("version", next(iter(form.versions), None))
    return form


@allow(read="viewer", write="editor")
def rollout_page(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(name)
    if is_htmx(request):
        return render(request, "rollouts/status.html", _status(skill) | {"stale": _stale(request, skill)})
    form = RolloutForm(skill, request.POST.copy()) if request.method == "POST" else _blank_form(request, skill)
    if form.is_valid():
        with refusals_on(form):
            releases.set_rollout(actor(request), name, form.plan(), form.cleaned_data["revision"])
            messages.success(request, _("v%(version)d is now at %(percent)d%%.") % form.cleaned_data)
            return redirect("skill-rollout", name)
    if form.is_bound:
        form.data["revision"] = str(skill.revision)  # type: ignore[index]  # They have now seen the present state.
    number = next((number for number in form.versions if str(number) == str(form["version"].value())), 0)
    return render(request, "rollouts/page.html", _status(skill) | _choice(skill, number) | {"form": form})


def _stale(request: HttpRequest, skill: Skill) -> bool:
    return request.GET.get("revision") != str(skill.revision)


def _status(skill: Skill) -> dict[str, Any]:
    history = list(AuditRecord.objects.filter(skill=skill.name, action__in=RELEASE_ACTIONS).order_by("-id")[:8])
    context = {"skill": skill, "history": history, "threshold": round(1 / ALPHA)}
    if (rollout := releases.rollout_of(skill)) is None:
        return context | {"guarded": history[0] if history and history[0].action == GUARD_ROLLBACK else None}
    compared = comparison.compare(rollout)
    sides = [compared.live, compared.candidate, *([compared.pinned] if compared.pinned.calls else [])]
    shown = {"rollout": rollout, "compared": compared, "sides": sides, "tone": TONES.get(compared.verdict, "")}
    return context | shown | {"ramp": ramp.progress(rollout)}


def _choice(skill: Skill, number: int) -> dict[str, Any]:
    """What depends on the version that is chosen in the form."""
    version: Version | None = skill.versions.filter(number=number).first()
    if version is None:
        return {}
    return {
        "version": version,
        "changes": compare(skill.live.data, version.data) if skill.live else [],
        "warnings": releases.warnings(version),
        "gate_closed": gate.is_closed(skill, version),
        "evaluation": gate.deciding_evaluation(skill, version),
    }


@allow(read="editor", write="editor")
@require_POST
def preview_change(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(name)
    form = RolloutForm(skill, request.POST)
    if not form.is_valid():
        return HttpResponse()
    plan = {field: form.cleaned_data[field] for field in ("version", "percent", "agents", "users")}
    return render(
        request, "rollouts/preview.html", {"preview": preview.preview(skill, releases.RolloutPlan.parse(plan))}
    )


def _submitted(form: ChangeForm) -> dict[str, Any]:
    if not form.is_valid():
        raise Invalid(Text("Reload the page and try again."))
    return form.cleaned_data


@allow(read="editor", write="editor")
@require_POST
def end(request: HttpRequest, name: str) -> HttpResponse:
    releases.end_rollout(actor(request), name, _submitted(ChangeForm(request.POST))["revision"])
    messages.success(request, _("The rollout has ended."))
    return redirect("skill-rollout", name)


@allow(read="editor", write="editor")
@require_POST
def publish(request: HttpRequest, name: str) -> HttpResponse:
    typed = _submitted(PublishForm(request.POST))
    releases.publish(actor(request), name, typed["version"], typed["revision"], typed["override"])
    messages.success(request, _("v%(version)d is now live for everyone.") % typed)
    return redirect("skill-rollout", name)


urlpatterns = [
    path("skills/<name>/rollout", rollout_page, name="skill-rollout"),
    path("skills/<name>/rollout/preview", preview_change, name="rollout-preview"),
    path("skills/<name>/rollout/end", end, name="rollout-end"),
    path("skills/<name>/rollout/publish", publish, name="rollout-publish"),
]
