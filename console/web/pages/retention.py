"""How long calls are kept, and erasing one end user."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from agents_app.call_log import erasure, retention
from console.access import actor, allow
from console.web.forms import refusals_on
from console.web.responses import render
from skills_app.models.store import MIN_RETENTION_DAYS


class RetentionForm(forms.Form):
    days = forms.IntegerField(
        label=_("Days to keep calls"),
        help_text=_("At least 7, because idempotency keys are kept with their calls for a week."),
        min_value=MIN_RETENTION_DAYS,
        max_value=retention.MAX_RETENTION_DAYS,
    )


class EndUserForm(forms.Form):
    user = forms.CharField(label=_("End user"), help_text=_("The id that the agent's application sends."))
    agent = forms.CharField(label=_("Agent"), help_text=_("Leave it empty to cover every agent."), required=False)


@allow(read="viewer", write="admin")
def retention_page(request: HttpRequest) -> HttpResponse:
    form = RetentionForm(request.POST or None, initial={"days": retention.days()})
    if form.is_valid():
        retention.set_days(actor(request), retention.Retention.parse(form.cleaned_data))
        messages.success(request, _("Saved."))
        return redirect("retention")
    return _page(request, form=form)


@allow(read="admin")
def erase(request: HttpRequest) -> HttpResponse:
    """Counts what would go, and erases it once that is confirmed."""
    form = EndUserForm(request.POST or None)
    traces = None
    if form.is_valid():
        with refusals_on(form):
            person = erasure.EndUser.parse(form.cleaned_data)
            if "confirmed" in request.POST:
                erasure.erase(actor(request), person)
                messages.success(request, _("The end user was erased."))
                return redirect("retention")
            traces = erasure.traces(person)
    return _page(request, erase_form=form, traces=traces)


def _page(request: HttpRequest, **given: Any) -> HttpResponse:
    days = retention.days()
    context = {
        "days": days,
        "oldest": retention.oldest_call(),
        "size": retention.log_bytes(),
        "form": RetentionForm(initial={"days": days}),
        "erase_form": EndUserForm(),
    }
    return render(request, "calls/retention.html", context | given)


urlpatterns = [path("retention", retention_page, name="retention"), path("retention/erase", erase, name="erase")]
