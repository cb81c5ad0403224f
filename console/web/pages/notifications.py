"""Webhooks, and what was sent to them."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from console.shared.access import about, actor
from console.web.display.paging import paginate
from console.web.forms.fields import refusals_on
from console.web.forms.merging import MergingForm
from console.web.forms.shown_once import redirect_with_secret, render_with_secret
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import is_htmx, render
from skills_app.accounts.policy import Thing, Verb
from skills_app.notifications import events, selectors, webhooks

FORMATS = {
    "json": gettext_lazy("Signed JSON"),
    "slack": "Slack",
    "feishu": gettext_lazy("Feishu"),
    "dingtalk": gettext_lazy("DingTalk"),
    "wecom": gettext_lazy("WeCom"),
}
EVENTS = {
    events.SKILL_FAILING: gettext_lazy("A skill starts failing"),
    events.SKILL_RECOVERED: gettext_lazy("A failing skill works again"),
    events.PUBLISH_ROLLBACK: gettext_lazy("The guard rolls back a published version"),
    events.GUARD_ROLLBACK: gettext_lazy("The guard ends a rollout"),
    events.PICKED_LESS: gettext_lazy("A candidate is called less often than the live version"),
    events.APPROVAL_WAITING: gettext_lazy("A call waits for an operator's approval"),
    events.CHANGE_WAITING: gettext_lazy("A change waits for review"),
    events.CALL_UNKNOWN: gettext_lazy("An action's outcome is unknown"),
    events.CALL_CONFLICT: gettext_lazy("A late answer contradicts what an operator recorded"),
    events.UPSTREAM_CHANGED: gettext_lazy("An upstream's tools change"),
}


class WebhookForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("Name"))
    format = forms.ChoiceField(label=gettext_lazy("Format"), choices=FORMATS)
    url = forms.CharField(
        label="URL",
        help_text=gettext_lazy("It is stored encrypted and not shown again."),
        widget=forms.TextInput({"data-secret": True, "autocomplete": "off"}),
    )
    secret = forms.CharField(
        label=gettext_lazy("Signing secret"),
        help_text=gettext_lazy("Paste Feishu's or DingTalk's, if the bot has one. For signed JSON, one is made."),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}, render_value=True),
    )
    events = forms.MultipleChoiceField(
        label=gettext_lazy("Send a message when"), choices=EVENTS, widget=forms.CheckboxSelectMultiple
    )
    language = forms.ChoiceField(label=gettext_lazy("Language"), choices=settings.LANGUAGES)


class ChangeWebhookForm(WebhookForm, MergingForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        del self.fields["name"], self.fields["format"]
        for name in ("url", "secret"):
            self.fields[name].required = False
            self.fields[name].help_text = _("Leave it empty to keep the present one.")


@about(Thing.WEBHOOK, write=Verb.CHANGE)
def notifications(request: HttpRequest) -> HttpResponse:
    page = paginate(request, selectors.find_deliveries(actor(request)), size=25)
    deliveries = [(each, events.announcement(each.event, each.data)[0]) for each in page.rows]
    if is_htmx(request):
        return render(request, "notifications/deliveries.html", {"page": page, "deliveries": deliveries})
    hooks = [(hook, FORMATS[hook.format]) for hook in selectors.list_webhooks(actor(request))]
    return render(request, "notifications/list.html", {"webhooks": hooks, "page": page, "deliveries": deliveries})


@about(Thing.WEBHOOK, write=Verb.CHANGE)
def add(request: HttpRequest) -> HttpResponse:
    form = WebhookForm(request.POST or None, initial={"events": list(EVENTS), "language": get_language()})
    if form.is_valid():
        with refusals_on(form):
            webhook, secret = webhooks.create_webhook(actor(request), form.cleaned_data, request.POST.get("team", ""))
            if secret:
                return redirect_with_secret(request, secret, "webhook", webhook.name)
            messages.success(request, _("Saved."))
            return redirect("notifications")
    return render(request, "notifications/form.html", {"form": form})


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@in_turn
def edit(request: HttpRequest, name: str) -> HttpResponse:
    webhook = selectors.get_webhook(actor(request), name)
    form = ChangeWebhookForm(request.POST or None, initial=webhooks.describe(webhook))
    form.unseen = selectors.secret_fingerprints(actor(request), webhook)
    if form.is_valid():
        with refusals_on(form):
            typed = {field: value for field, value in form.cleaned_data.items() if value}
            webhooks.update_webhook(actor(request), name, typed)
            messages.success(request, _("Saved."))
            return redirect("notifications")
    return render_with_secret(request, "notifications/form.html", {"form": form, "webhook": webhook})


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@require_POST
@in_turn
def switch(request: HttpRequest, name: str) -> HttpResponse:
    # Every save encrypts the secrets again, so `sealed` changes whenever the webhook does.
    require_unchanged(request, selectors.get_webhook(actor(request), name).sealed)
    webhooks.update_webhook(actor(request), name, {"enabled": request.POST.get("enabled") == "true"})
    return redirect("notifications")


@about(Thing.WEBHOOK, read=Verb.TRY, write=Verb.TRY)
@require_POST
def send_test(request: HttpRequest, name: str) -> HttpResponse:
    webhooks.send_test(actor(request), name)
    messages.success(request, _("The message is on its way."))
    return redirect("notifications")


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@require_POST
@in_turn
def delete(request: HttpRequest, name: str) -> HttpResponse:
    require_unchanged(request, selectors.get_webhook(actor(request), name).sealed)
    webhooks.delete_webhook(actor(request), name)
    messages.success(request, _("%(name)s is deleted.") % {"name": name})
    return redirect("notifications")


@about(Thing.WEBHOOK, write=Verb.CHANGE)
@require_POST
def retry(request: HttpRequest, delivery_id: int) -> HttpResponse:
    delivery = selectors.find_delivery(actor(request), delivery_id)
    require_unchanged(request, delivery.status if delivery else None)
    webhooks.retry(actor(request), delivery_id)
    messages.success(request, _("The message is on its way."))
    return redirect("notifications")


urlpatterns = [
    path("notifications", notifications, name="notifications"),
    path("notifications/-/new", add, name="webhook-new"),
    path("notifications/-/<int:delivery_id>/retry", retry, name="delivery-retry"),
    path("notifications/<name>", edit, name="webhook"),
    path("notifications/<name>/switch", switch, name="webhook-switch"),
    path("notifications/<name>/test", send_test, name="webhook-test"),
    path("notifications/<name>/delete", delete, name="webhook-delete"),
]
