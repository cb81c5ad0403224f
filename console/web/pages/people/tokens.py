"""Tokens for the management API."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from console.shared.access import about, actor
from console.web.display.labels import ROLES
from console.web.display.paging import paginate
from console.web.forms import choices
from console.web.forms.fields import refusals_on
from console.web.forms.shown_once import redirect_with_secret, render_with_secret
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import list_teams, list_tokens
from skills_app.accounts.teams import several_teams
from skills_app.accounts.tokens import DEFAULT_DAYS, issue_token, revoke_token


class TokenForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("What is it for?"), max_length=100)
    team = forms.ChoiceField(label=gettext_lazy("Team"), required=False)
    role = forms.ChoiceField(label=gettext_lazy("Role"), required=False)
    lifetime = forms.ChoiceField(label=gettext_lazy("Expiry"), required=False, initial=DEFAULT_DAYS)

    def __init__(self, data: QueryDict | None, who: Actor) -> None:
        super().__init__(data)
        roles = list(ROLES)  # They are in order, from no access to admin.
        lower = roles[1 : max(map(roles.index, who.roles.values()))]
        choices.offer(self, "role", {"": _("The same as mine")} | {role: ROLES[role] for role in lower})
        in_days = {days: _("In %(count)d days") % {"count": days} for days in (7, 30, DEFAULT_DAYS, 365)}
        choices.offer(self, "lifetime", {**in_days, "never": _("Never")})
        if several_teams():
            choices.offer(self, "team", {"": _("All my teams")} | {team.name: team.name for team in list_teams(who)})
        else:
            del self.fields["team"]

    def limits(self) -> dict[str, Any]:
        lifetime = self.cleaned_data["lifetime"] or DEFAULT_DAYS
        days = None if lifetime == "never" else int(lifetime)
        return {"team": self.cleaned_data.get("team"), "role": self.cleaned_data["role"], "expires_in_days": days}


@about(Thing.TOKEN, write=Verb.CHANGE)
def tokens(request: HttpRequest) -> HttpResponse:
    form = TokenForm(request.POST or None, actor(request))
    if form.is_valid():
        with refusals_on(form):
            token = issue_token(actor(request), form.cleaned_data["name"], **form.limits())[1]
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
