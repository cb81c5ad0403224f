"""Teams, their members, and moving things between them."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST

from agents_app.releases.team_deletion import delete_team
from agents_app.releases.transfers import transfer
from console.shared.access import about, actor
from console.web.display.context import flags
from console.web.display.labels import TEAM_ROLES
from console.web.display.paging import paginate
from console.web.forms.fields import LinesField, line, refusals_on, textarea
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import render
from skills_app.accounts import policy, selectors
from skills_app.accounts import teams as service
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.values.names import DEFAULT_TEAM


class TeamForm(forms.Form):
    name = line(gettext_lazy("Name"), gettext_lazy("It cannot be changed later."), "payments", required=True)


class MemberForm(forms.Form):
    user = line(gettext_lazy("User name"), gettext_lazy("An admin must have added the person first."), required=True)
    role = forms.ChoiceField(label=gettext_lazy("Role"), choices=TEAM_ROLES)


class TransferForm(forms.Form):
    skills = LinesField(label=gettext_lazy("Skills"), required=False, widget=textarea(4, mono=True))
    agents = LinesField(label=gettext_lazy("Agents"), required=False, widget=textarea(4, mono=True))
    connections = LinesField(label=gettext_lazy("Connections"), required=False, widget=textarea(2, mono=True))
    webhooks = LinesField(label=gettext_lazy("Webhooks"), required=False, widget=textarea(2, mono=True))
    with_related = forms.BooleanField(
        label=gettext_lazy("Also move whatever must stay with these"),
        required=False,
        help_text=gettext_lazy("A connection stays with all that uses it, and a workflow with its steps."),
    )


@about(Thing.TEAM, write=Verb.ESTABLISH)
def teams(request: HttpRequest) -> HttpResponse:
    who, form = actor(request), TeamForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            created = service.create_team(who, form.cleaned_data)
            messages.success(request, _("%(name)s is created.") % {"name": created.name})
            return redirect("team", created.name)
    page = paginate(request, selectors.list_teams(who))
    rows = [(row, who.role if who.role == "admin" else who.roles[row.name]) for row in page.rows]
    return render(request, "teams/list.html", {"page": page, "rows": rows, "form": form})


@about(Thing.TEAM, write=Verb.CHANGE)
@in_turn
def team(request: HttpRequest, name: str) -> HttpResponse:
    who, form = actor(request), MemberForm(request.POST or None)
    found, members = selectors.get_team(who, name), selectors.members_of(who, name)
    if form.is_valid() and form.cleaned_data["user"].casefold() in map(str.casefold, members):
        form.add_error("user", _("This person is already a member."))
    if form.is_valid():
        with refusals_on(form):
            added = service.set_member(who, name, **form.cleaned_data)
            messages.success(request, _("Saved the change to %(name)s.") % {"name": added.username})
            return redirect("team", name)
    owned = policy.teams_where(who, Verb.CHANGE, Thing.TEAM)
    context = {
        "team": found,
        "may": flags(who, name),
        "members": members,
        "page": paginate(request, list(members.items())),
        "form": form,
        "roles": TEAM_ROLES,
        "can_receive": name in owned and len(owned) > 1,
        "can_delete": name != DEFAULT_TEAM and policy.may(who, Verb.ESTABLISH, found),
    }
    return render(request, "teams/team.html", context)


@about(Thing.TEAM, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def member(request: HttpRequest, name: str, user: str) -> HttpResponse:
    who = actor(request)
    require_unchanged(request, selectors.members_of(who, name).get(user))
    if "remove" in request.POST:
        service.remove_member(who, name, user)
    else:
        service.set_member(who, name, user, request.POST.get("role", ""))
    messages.success(request, _("Saved the change to %(name)s.") % {"name": user})
    return redirect("/") if user == who.name and "remove" in request.POST else redirect("team", name)


@about(Thing.TEAM, read=Verb.CHANGE, write=Verb.CHANGE)
def move_here(request: HttpRequest, name: str) -> HttpResponse:
    found, form = selectors.get_team(actor(request), name), TransferForm(request.POST or None)
    policy.require(actor(request), Verb.CHANGE, found)
    if form.is_valid() and not any(value for field, value in form.cleaned_data.items() if field != "with_related"):
        form.add_error(None, _("Name something to move."))
    if form.is_valid():
        with refusals_on(form):
            if transfer(actor(request), name, form.cleaned_data):
                messages.success(request, _("They now belong to %(name)s.") % {"name": name})
            else:
                messages.warning(request, _("They already belong to %(name)s, so nothing was moved.") % {"name": name})
            return redirect("team", name)
    return render(request, "teams/transfer.html", {"team": found, "form": form})


@about(Thing.TEAM, read=Verb.ESTABLISH, write=Verb.ESTABLISH)
@require_POST
@in_turn
def delete(request: HttpRequest, name: str) -> HttpResponse:
    who = actor(request)
    found = selectors.get_team(who, name)
    require_unchanged(request, found.created_at, found.require_review, selectors.members_of(who, name))
    delete_team(who, name)
    messages.success(request, _("%(name)s is deleted.") % {"name": name})
    return redirect("teams")


urlpatterns = [
    path("teams", teams, name="teams"),
    path("teams/<name>", team, name="team"),
    path("teams/<name>/members/<user>", member, name="team-member"),
    path("teams/<name>/move", move_here, name="team-transfer"),
    path("teams/<name>/delete", delete, name="team-delete"),
]
