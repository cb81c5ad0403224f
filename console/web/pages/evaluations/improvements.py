"""Improvements: starting one, watching it, and reading what was tried."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from agents_app.evaluations.improving import drafting, runs, selectors, wording
from agents_app.tasks.improvements import start_improvement
from console.shared.access import about, actor
from console.web.forms.fields import refusals_on
from console.web.forms.improvement_form import ImprovementForm, improvement_card
from console.web.responses import is_htmx, reload_page, render
from skills_app.accounts.policy import Thing, Verb
from skills_app.skills.selectors import get_skill


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
def start(request: HttpRequest, name: str) -> HttpResponse:
    who = actor(request)
    skill = get_skill(who, name)
    form = ImprovementForm(who, skill, request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            return redirect("improvement", start_improvement(who, name, form.cleaned_data).id)
    return render(request, "improvements/start.html", {"skill": skill} | improvement_card(who, skill, form))


@about(Thing.EVALUATION)
def improvement_page(request: HttpRequest, improvement_id: int) -> HttpResponse:
    who = actor(request)
    improvement = selectors.get_improvement(who, improvement_id)
    context = {
        "improvement": improvement,
        "state": wording.state(improvement),
        "progress": selectors.progress(who, improvement),
    }
    if is_htmx(request):
        is_running = improvement.status == improvement.RUNNING
        return render(request, "improvements/progress.html", context) if is_running else reload_page()
    before = drafting.parameter_descriptions(improvement.baseline.definition)
    drafts = selectors.drafts(who, improvement)
    for draft in drafts:
        draft["parameter_changes"] = [(name, before[name], text) for name, text in (draft["parameters"] or {}).items()]
    context |= {"error": selectors.error(who, improvement), "drafts": drafts}
    return render(request, "improvements/improvement.html", context)


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def cancel(request: HttpRequest, improvement_id: int) -> HttpResponse:
    runs.cancel(actor(request), improvement_id)
    return redirect("improvement", improvement_id)


urlpatterns = [
    path("skills/<name>/tests/improve", start, name="skill-improve"),
    path("evaluations/improvements/<int:improvement_id>", improvement_page, name="improvement"),
    path("evaluations/improvements/<int:improvement_id>/cancel", cancel, name="improvement-cancel"),
]
