"""How long calls are kept, and erasing one end user."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from agents_app.call_log.retention import erasure, pruning, selectors
from console.shared.access import about, actor
from console.web.forms.fields import refusals_on
from console.web.forms.merging import MergingForm
from console.web.forms.stale import in_turn
from console.web.responses import render
from skills_app.accounts.policy import Thing, Verb

TRACES = {
    "calls": _("Calls"),
    "calls_without_user": _("Calls sent without a user"),
    "chat_turns": _("Paused chat turns"),
    "temporary_skills": _("Temporary skills"),
    "test_cases": _("Test cases"),
    "evaluation_answers": _("Answers in evaluations"),
    "grants": _("Connected accounts"),
    "pins": _("Pins in rollouts"),
    "audit_records": _("Audit records, which stay without the id"),
}


class RetentionForm(MergingForm):
    days = forms.IntegerField(
        label=_("Days to keep calls"),
        help_text=_("At least 7, because idempotency keys are kept with their calls for a week."),
        min_value=pruning.MIN_RETENTION_DAYS,
        max_value=pruning.MAX_RETENTION_DAYS,
    )


class EndUserForm(forms.Form):
    user = forms.CharField(label=_("End user"), help_text=_("The id that the agent's application sends."))
    agent = forms.CharField(label=_("Agent"), help_text=_("Leave it empty to cover every agent."), required=False)
    search_text = forms.BooleanField(
        label=_("Also calls sent without a user whose text holds this id"),
        help_text=_("Only for an id of at least 5 characters, or 8 digits."),
        required=False,
        initial=True,
    )


@about(Thing.RETENTION, write=Verb.CHANGE)
@in_turn
def retention_page(request: HttpRequest) -> HttpResponse:
    """If a shorter period would remove calls, the page says how many and asks for confirmation before saving."""
    who = actor(request)
    current = selectors.retention_days(who)
    form = RetentionForm(request.POST or None, initial={"days": current})
    if form.is_valid():
        days = form.cleaned_data["days"]
        expiring = days < current and selectors.expiring_count(who, days)
        if expiring and request.POST.get("confirmed") != str(days):
            return _page(request, form=form, expiring=expiring)
        pruning.set_days(who, pruning.Retention.parse(form.cleaned_data))
        messages.success(request, _("Saved."))
        return redirect("retention")
    return _page(request, form=form)


@about(Thing.CALL, read=Verb.ERASE, write=Verb.ERASE)
def erase(request: HttpRequest) -> HttpResponse:
    """Show how much is stored about an end user, and erase it once the operator confirms."""
    form = EndUserForm(request.POST or None)
    traces = None
    if form.is_valid():
        with refusals_on(form):
            person = erasure.EndUser.parse(form.cleaned_data)
            if "confirmed" in request.POST:
                _report(request, erasure.erase(actor(request), person))
                return redirect("retention")
            traces = selectors.traces_of(actor(request), person)
    return _page(request, erase_form=form, counts=traces and _counts(traces), found=traces and traces.found)


def _counts(traces: erasure.Traces) -> list[tuple[Any, int]]:
    return [(TRACES[name], count) for name, count in traces]


def _report(request: HttpRequest, erased: erasure.Traces) -> None:
    if erased.found:
        listed = " · ".join(f"{label} {count:,}" for label, count in _counts(erased) if count)
        messages.success(request, _("The end user was erased: %(listed)s") % {"listed": listed})
    else:
        messages.warning(request, _("Nothing is stored under this id, so nothing was erased."))


def _page(request: HttpRequest, **given: Any) -> HttpResponse:
    who = actor(request)
    days = selectors.retention_days(who)
    context = {
        "days": days,
        "oldest": selectors.oldest_call(who),
        "disk": selectors.disk_use(who),
        "form": RetentionForm(initial={"days": days}),
        "erase_form": EndUserForm(),
    }
    return render(request, "calls/retention.html", context | given)


urlpatterns = [path("retention", retention_page, name="retention"), path("retention/erase", erase, name="erase")]
