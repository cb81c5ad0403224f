"""Groups, the keywords that pull their skills into a selection, and the agents that they are granted to."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, register_converter
from django.urls.converters import PathConverter
from django.utils.translation import gettext_lazy as _

from agents_app.agents.selectors import agent_names
from console.shared.access import about, actor
from console.web.display.context import flags
from console.web.display.paging import paginate
from console.web.forms import choices
from console.web.forms.fields import LinesField, line, refusals_on, textarea
from console.web.forms.merging import MergingForm
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import render
from skills_app.accounts.policy import Thing, Verb, team_for_new
from skills_app.accounts.teams import several_teams
from skills_app.skills.group_settings import GroupSummary
from skills_app.skills.groups import delete_group, save_group
from skills_app.skills.selectors import get_group, group_members, group_names, list_groups

SHOWN_SKILLS = 12


class KeywordsField(LinesField):
    """Keywords separated by new lines, or by English or Chinese commas and semicolons."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return super().clean(re.sub("[,，、;；]", "\n", value or ""))


class GroupName(PathConverter):
    """A group's name in a URL. The name can be any text, including slashes.

    Browsers resolve the path segments `.` and `..`, and the segment `-` leads to pages such as `groups/-/new`. Those
    segments, and empty ones, are escaped with a leading `~`.
    """

    regex = r"[\s\S]+"

    def to_url(self, value: str) -> str:
        return "/".join(f"~{part}" if re.fullmatch(r"~*(\.\.?|-|)", part) else part for part in value.split("/"))

    def to_python(self, value: str) -> str:
        return "/".join(
            part.removeprefix("~") if re.fullmatch(r"~+(\.\.?|-|)", part) else part for part in value.split("/")
        )


register_converter(GroupName, "group")


class GroupForm(MergingForm):
    name = line(_("Name"), _("Skills join it by naming it as their group."), "orders", required=True)
    description = line(_("Description"), _("For people. No model sees it."))
    keywords = KeywordsField(
        label=_("Trigger keywords"),
        required=False,
        help_text=_("Separate them with commas. A message that holds one is offered this group's skills."),
        widget=textarea(4, placeholder="order, refund, 订单, 退款"),
    )
    agents = forms.MultipleChoiceField(required=False)
    others = LinesField(
        label=_("Other teams"),
        required=False,
        help_text=_("One agent's name on each line."),
        widget=textarea(2, mono=True),
    )


def _form(request: HttpRequest, group: GroupSummary | None = None) -> GroupForm:
    """The form for a group. It has a checkbox for each of the team's agents, and a text box for other teams' agents.

    The form for a new group has neither, since a group is granted only once it exists.
    """
    if group is None:
        form = GroupForm(request.POST or None)
        del form.fields["agents"], form.fields["others"]
        return form
    own = {name: name for name in agent_names(actor(request), team=group.team)}
    others = [name for name in group.agents if name not in own]
    access = {"agents": [name for name in group.agents if name in own], "others": others}
    form = GroupForm(request.POST or None, initial=group.model_dump() | access)
    form.fields["name"].disabled = True
    choices.offer(form, "agents", own)
    if not others and not several_teams():
        del form.fields["others"]
    return form


@about(Thing.GROUP)
def groups(request: HttpRequest) -> HttpResponse:
    return render(request, "groups/list.html", {"page": paginate(request, list_groups(actor(request)))})


@about(Thing.GROUP, read=Verb.CHANGE, write=Verb.CHANGE)
@in_turn
def new_group(request: HttpRequest) -> HttpResponse:
    form = _form(request)
    team = team_for_new(actor(request), Thing.GROUP, request.POST.get("team")) if form.is_bound else ""
    if form.is_valid() and form.cleaned_data["name"] in group_names(actor(request), team):
        form.add_error("name", _("A group already has this name."))
    return _save(request, form, team) or render(request, "groups/form.html", {"form": form})


@about(Thing.GROUP, write=Verb.CHANGE)
@in_turn
def group(request: HttpRequest, name: str) -> HttpResponse:
    found = get_group(actor(request), name, request.GET.get("team", ""))
    if "delete" in request.POST:
        require_unchanged(request, found.model_dump())
        delete_group(actor(request), name, found.team)
        messages.success(request, _("%(name)s is deleted.") % {"name": name})
        return redirect("groups")
    form = _form(request, found)
    members = group_members(actor(request), name, SHOWN_SKILLS, found.team)
    context = {"form": form, "group": found, "members": members, "may": flags(actor(request), found.team)}
    return _save(request, form, found.team) or render(request, "groups/form.html", context)


def _save(request: HttpRequest, form: GroupForm, team: str) -> HttpResponse | None:
    if form.is_valid():
        changes = dict(form.cleaned_data)
        if others := changes.pop("others", None):
            changes["agents"] = [*changes["agents"], *others]
        with refusals_on(form):
            saved = save_group(actor(request), changes.pop("name"), changes, team)
            messages.success(request, _("%(name)s is saved.") % {"name": saved.name})
            return redirect("groups")
    return None


urlpatterns = [
    path("groups", groups, name="groups"),
    path("groups/-/new", new_group, name="group-new"),
    path("groups/<group:name>", group, name="group"),
]
