"""Test cases: listing, typing, importing, and making one from a call."""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from agents_app.agents.selectors import agent_names
from agents_app.call_log.selectors import get_call
from agents_app.evaluations import cases, selectors
from console.shared.access import about, actor
from console.web.display.paging import paginate
from console.web.forms import choices
from console.web.forms.fields import JsonField, TextField, encoding_field, refusals_on
from console.web.forms.merging import MergingForm
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import render
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.evaluations.case_files import MAX_BYTES


def _offer_agents(form: forms.Form, who: Actor) -> None:
    choices.offer(form, "agent", {"": _("One that may call the skill")} | {name: name for name in agent_names(who)})


class CaseForm(MergingForm):
    message = TextField(label=gettext_lazy("The user's message"))
    skill = forms.CharField(
        label=gettext_lazy("Expected skill"),
        help_text=gettext_lazy("Leave it empty if the model should call nothing."),
        required=False,
        widget=forms.TextInput({"list": "skill-names", "autocomplete": "off"}),
    )
    arguments = JsonField(
        label=gettext_lazy("Expected arguments"),
        help_text=gettext_lazy("Optional. A JSON object with only those that matter."),
        required=False,
    )
    agent = forms.ChoiceField(label=gettext_lazy("Agent"), required=False)


class MessageForm(forms.Form):
    message = TextField(
        label=gettext_lazy("The user's message"),
        help_text=gettext_lazy("Type what a user would say to cause this call. MCP calls never carry the message."),
    )


class UploadForm(forms.Form):
    file = forms.FileField(label=gettext_lazy("Excel, CSV or JSON Lines file"))
    agent = forms.ChoiceField(label=gettext_lazy("Agent, for rows that name none"), required=False)
    encoding = encoding_field()


def _redirect_to_list(skill: str) -> HttpResponse:
    return redirect("skill-tests", skill) if skill else redirect("test-cases")


@about(Thing.TEST_CASE, write=Verb.CHANGE)
def all_cases(request: HttpRequest) -> HttpResponse:
    words = request.GET.get("q", "").strip()
    rows = selectors.find_cases(actor(request), words=words)
    return render(request, "evaluations/cases.html", {"page": paginate(request, rows), "words": words})


@about(Thing.TEST_CASE, write=Verb.CHANGE)
def add(request: HttpRequest) -> HttpResponse:
    form = CaseForm(request.POST) if request.POST else CaseForm(initial={"skill": request.GET.get("skill", "")})
    _offer_agents(form, actor(request))
    if form.is_valid():
        with refusals_on(form):
            case = cases.create_case(actor(request), form.cleaned_data)
            messages.success(request, _("The test case was added."))
            return redirect(request.get_full_path()) if "another" in request.POST else _redirect_to_list(case.skill)
    return render(
        request, "evaluations/case.html", {"form": form, "skills": selectors.suggested_skills(actor(request))}
    )


@about(Thing.TEST_CASE, write=Verb.CHANGE)
@in_turn
def edit(request: HttpRequest, case_id: int) -> HttpResponse:
    case = selectors.get_case(actor(request), case_id)
    form = CaseForm(request.POST or None, initial=cases.describe_case(case))
    _offer_agents(form, actor(request))
    if form.is_valid():
        with refusals_on(form):
            case = cases.update_case(actor(request), case_id, form.cleaned_data)
            messages.success(request, _("Saved."))
            return _redirect_to_list(case.skill)
    return render(
        request,
        "evaluations/case.html",
        {"form": form, "case": case, "skills": selectors.suggested_skills(actor(request))},
    )


@about(Thing.TEST_CASE, write=Verb.CHANGE)
@require_POST
@in_turn
def delete(request: HttpRequest, case_id: int) -> HttpResponse:
    case = selectors.get_case(actor(request), case_id)
    require_unchanged(request, case.digest, case.skill, case.arguments)
    cases.delete_case(actor(request), case_id)
    messages.success(request, _("The test case was deleted."))
    return _redirect_to_list(case.skill)


@about(Thing.TEST_CASE, write=Verb.CHANGE)
def upload(request: HttpRequest) -> HttpResponse:
    form = UploadForm(request.POST or None, request.FILES or None)
    _offer_agents(form, actor(request))
    if form.is_valid():
        with refusals_on(form):
            typed = form.cleaned_data
            content = typed["file"].read(MAX_BYTES + 1)
            counts = vars(cases.import_cases(actor(request), content, agent=typed["agent"], encoding=typed["encoding"]))
            messages.success(request, _("%(created)d added, %(updated)d updated, %(unchanged)d unchanged.") % counts)
            return redirect("test-cases")
    return render(request, "evaluations/upload.html", {"form": form})


@about(Thing.TEST_CASE, write=Verb.CHANGE)
def from_call(request: HttpRequest, call_id: UUID) -> HttpResponse:
    """Make a test case from a logged call.

    If the call logged the user's message, a button on the call's page posts here. Otherwise this page asks for the
    message.
    """
    call = get_call(actor(request), call_id)
    typed = {"message": request.POST.get("message", call.message)} if request.method == "POST" else None
    form = MessageForm(typed, initial={"message": call.message})
    if form.is_valid():
        with refusals_on(form):
            case = cases.case_from_call(actor(request), call_id, form.cleaned_data["message"])
            messages.success(request, _("The test case was added. Correct it here if the model chose wrongly."))
            return redirect("test-case", case.id)
    return render(request, "evaluations/case_from_call.html", {"form": form, "call": call})


urlpatterns = [
    path("evaluations/cases", all_cases, name="test-cases"),
    path("evaluations/cases/new", add, name="test-case-new"),
    path("evaluations/cases/import", upload, name="test-case-import"),
    path("evaluations/cases/<int:case_id>", edit, name="test-case"),
    path("evaluations/cases/<int:case_id>/delete", delete, name="test-case-delete"),
    path("calls/<uuid:call_id>/test-case", from_call, name="call-make-test"),
]
