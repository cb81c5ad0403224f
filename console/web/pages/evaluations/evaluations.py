"""Evaluations: starting one from a skill's tests, watching it, and reading what it found."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from agents_app.evaluations import runs, selectors, wording
from agents_app.releases import skill_settings
from agents_app.tasks.evaluations import start_evaluation
from console.shared.access import about, actor
from console.web.display.paging import paginate
from console.web.forms import choices
from console.web.forms.editor.comparison import compare
from console.web.forms.fields import refusals_on
from console.web.forms.improvement_form import improvement_card
from console.web.forms.stale import in_turn, require_unchanged
from console.web.pages.releases.replays import verdict_context
from console.web.responses import is_htmx, reload_page, render
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections.selectors import connection_names
from skills_app.skills.selectors import get_skill, version_labels

if TYPE_CHECKING:
    from agents_app.models.evaluations import Evaluation
    from skills_app.models import Skill

OUTCOMES = {
    "stolen": gettext_lazy("Stolen"),
    "lost": gettext_lazy("Now wrong"),
    "gained": gettext_lazy("Now right"),
    "error": gettext_lazy("Not answered"),
    "wrong": gettext_lazy("Still wrong"),
    "right": gettext_lazy("Still right"),
}
# The outcomes in which a case went from right to wrong, or from wrong to right.
FLIPS = ("stolen", "lost", "gained")


class EvaluationForm(forms.Form):
    version = forms.TypedChoiceField(label=gettext_lazy("Version"), coerce=int)
    connection = forms.ChoiceField(label=gettext_lazy("Model connection"), required=False)
    model = forms.CharField(label=gettext_lazy("Model"), required=False)

    def __init__(self, who: Actor, skill: Skill, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.models = {name: name for name in connection_names(who, "openai", team=skill.team_id)}
        choices.offer(self, "version", {number: f"v{number}" for number in version_labels(who, skill.name)})
        choices.offer(self, "connection", self.models | {"": _("None: routing alone")})


@about(Thing.EVALUATION, write=Verb.CHANGE)
def skill_tests(request: HttpRequest, name: str) -> HttpResponse:
    who = actor(request)
    skill = get_skill(who, name)
    connection, model = selectors.default_model(who, skill)
    initial = {"version": request.GET.get("version"), "connection": connection or None, "model": model}
    form = EvaluationForm(who, skill, request.POST or None, initial)
    if not connection and form.models:
        form.initial["connection"] = next(iter(form.models))
    if form.is_valid():
        with refusals_on(form):
            return redirect("evaluation", start_evaluation(who, name, form.cleaned_data).id)
    context = {
        "skill": skill,
        "form": form,
        "page": paginate(request, selectors.cases_expecting(who, skill), size=25),
        "evaluations": selectors.find_evaluations(who, name)[:5],
        **selectors.case_counts(who, skill),
        **improvement_card(who, skill),
    }
    return render(request, "evaluations/skill.html", context)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def switch_gate(request: HttpRequest, name: str) -> HttpResponse:
    require_unchanged(request, get_skill(actor(request), name).require_evaluation)
    skill_settings.update_skill(actor(request), name, {"require_evaluation": request.POST.get("required") == "true"})
    return redirect("skill-tests", name)


@about(Thing.EVALUATION)
def evaluations(request: HttpRequest) -> HttpResponse:
    return render(
        request, "evaluations/list.html", {"page": paginate(request, selectors.find_evaluations(actor(request)))}
    )


@about(Thing.EVALUATION)
def evaluation_page(request: HttpRequest, evaluation_id: int) -> HttpResponse:
    who = actor(request)
    evaluation = selectors.get_evaluation(who, evaluation_id)
    context = {
        "evaluation": evaluation,
        "progress": selectors.progress(who, evaluation),
        "scope": wording.scope(evaluation),
    }
    if is_htmx(request):
        is_running = evaluation.status == evaluation.RUNNING
        return render(request, "evaluations/progress.html", context) if is_running else reload_page()
    baseline, skill = evaluation.baseline, evaluation.skill
    passed = evaluation.verdict == "passed"
    needs_model = selectors.needs_model(who, evaluation)
    context |= {
        "reason": wording.reason(evaluation),
        "chance": wording.chance(evaluation),
        "changes": compare(baseline.data, evaluation.version.data) if baseline else [],
        "needs_model": needs_model,
        **verdict_context(who, evaluation.replay),
        "releasable": passed and not needs_model and evaluation.version != skill.live and not skill.archived,
    }
    return render(request, "evaluations/evaluation.html", context | _trials_context(request, evaluation))


def _trials_context(request: HttpRequest, evaluation: Evaluation) -> dict[str, Any]:
    counts = selectors.outcome_counts(actor(request), evaluation)
    flipped = sum(counts.get(outcome, 0) for outcome in FLIPS)
    tabs = [("flipped", _("Flipped"), flipped), *((key, label, counts.get(key)) for key, label in OUTCOMES.items())]
    tabs = [tab for tab in tabs if tab[2] and tab[0] not in ("lost", "gained")]
    keys = [key for key, _label, _count in tabs]
    shown = request.GET.get("show", "") if request.GET.get("show") in keys else next(iter(keys), "flipped")
    trials = selectors.find_trials(actor(request), evaluation, FLIPS if shown == "flipped" else [shown])
    page = paginate(request, trials)
    rows = [(trial, runs.pair_of(trial), OUTCOMES[trial.outcome]) for trial in page.rows]
    return {"tabs": tabs, "shown": shown, "page": page, "rows": rows, "skipped": counts.get(runs.SKIPPED)}


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def cancel(request: HttpRequest, evaluation_id: int) -> HttpResponse:
    runs.cancel(actor(request), evaluation_id)
    return redirect("evaluation", evaluation_id)


urlpatterns = [
    path("skills/<name>/tests", skill_tests, name="skill-tests"),
    path("skills/<name>/tests/gate", switch_gate, name="skill-gate"),
    path("evaluations", evaluations, name="evaluations"),
    path("evaluations/<int:evaluation_id>", evaluation_page, name="evaluation"),
    path("evaluations/<int:evaluation_id>/cancel", cancel, name="evaluation-cancel"),
]
