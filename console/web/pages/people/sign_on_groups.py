"""The team roles that the identity provider's groups give."""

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
from console.web.display.labels import TEAM_ROLES
from console.web.display.paging import paginate
from console.web.forms import choices
from console.web.forms.fields import line, refusals_on
from console.web.responses import render
from skills_app.accounts import selectors
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.sign_on_groups import remove_group_role, set_group_role


class GroupRoleForm(forms.Form):
    group = line(
        gettext_lazy("Group at the provider"), gettext_lazy("Exactly as the provider spells it."), required=True
    )
    team = forms.ChoiceField(label=gettext_lazy("Team"))
    role = forms.ChoiceField(label=gettext_lazy("Role"), choices=TEAM_ROLES)


@about(Thing.PERSON, write=Verb.CHANGE)
def sign_on_groups(request: HttpRequest) -> HttpResponse:
    form, teams = GroupRoleForm(request.POST or None), [team.name for team in selectors.list_teams(actor(request))]
    if len(teams) > 1:
        choices.offer(form, "team", {name: name for name in teams})
    else:
        del form.fields["team"]
    if form.is_valid():
        with refusals_on(form):
            row = set_group_role(actor(request), form.cleaned_data)
            messages.success(request, _("Members of %(group)s get the role when they next sign on.") % {"group": row})
            return redirect("sign-on-groups")
    context = {
        "page": paginate(request, selectors.list_sign_on_groups(actor(request))),
        "form": form,
        "has_provider": bool(settings.OIDC_ISSUER),
        "claim": settings.OIDC_GROUPS_CLAIM,
    }
    return render(request, "people/sign_on_groups.html", context)


@about(Thing.PERSON, write=Verb.CHANGE)
@require_POST
def remove(request: HttpRequest, row_id: int) -> HttpResponse:
    remove_group_role(actor(request), row_id)
    messages.success(request, _("The group no longer gives that role."))
    return redirect("sign-on-groups")


urlpatterns = [
    path("people/sign-on-groups", sign_on_groups, name="sign-on-groups"),
    path("people/sign-on-groups/<int:row_id>/remove", remove, name="sign-on-group-remove"),
]
