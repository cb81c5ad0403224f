"""Tokens for the management API."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from console.shared.access import about, actor
from console.web.display.paging import paginate
from console.web.forms.fields import refusals_on
from console.web.forms.shown_once import redirect_with_secret, render_with_secret
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import list_tokens
from skills_app.accounts.tokens import issue_token, revoke_token


class TokenForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("What is it for?"), max_length=100)


@about(Thing.TOKEN, write=Verb.CHANGE)
def tokens(request: HttpRequest) -> HttpResponse:
    form = TokenForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            token = issue_token(actor(request), form.cleaned_data["name"])[1]
            example = f'curl {settings.PUBLIC_URL}/api/v1/skills -H "Authorization: Bearer {token}"'
            return redirect_with_secret(request, {"token": token, "example": example}, "tokens")
    page = paginate(request, list_tokens(actor(request)))
    return render_with_secret(request, "people/tokens.html", {"page": page, "form": form})


@about(Thing.TOKEN, write=Verb.CHANGE)
@require_POST
def revoke(request: HttpRequest, token_id: int) -> HttpResponse:
    revoke_token(actor(request), token_id)
    messages.success(request, _("The token is revoked."))
    return redirect("tokens")


urlpatterns = [
    path("tokens", tokens, name="tokens"),
    path("tokens/<int:token_id>/revoke", revoke, name="token-revoke"),
]
