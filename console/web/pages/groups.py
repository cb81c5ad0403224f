"""Groups, and the keywords that pull their skills into a selection."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from console.access import actor, allow
from console.web.forms import TextField, line, refusals_on, textarea
from console.web.paging import paginate
from console.web.responses import render
from skills_app.models import Skill
from skills_app.services import groups as service

SHOWN_SKILLS = 12


class KeywordsField(TextField):
    """A list as people type one, in either language."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return re.split(r"[\n,，、;；]", super().clean(value))


class GroupForm(forms.Form):
    name = line(_("Name"), _("Skills join it by naming it as their group."), "orders", required=True)
    description = line(_("Description"), _("For people. No model sees it."))
    keywords = KeywordsField(
        label=_("Trigger keywords"),
        required=False,
        help_text=_("Separate them with commas. A message that holds one is offered this group's skills."),
        widget=textarea(4, placeholder="order, refund, 订单, 退款"),
    )


@allow(read="viewer")
def groups(request: HttpRequest) -> HttpResponse:
    return render(request, "groups/list.html", {"page": paginate(request, service.list_groups())})


@allow(read="editor", write="editor")
def new_group(request: HttpRequest) -> HttpResponse:
    form = GroupForm(request.POST or None)
    if form.is_valid() and any(one.name == form.cleaned_data["name"] for one in service.list_groups()):
        form.add_error("name", _("A group already has this name."))
    return _save(request, form) or render(request, "groups/form.html", {"form": form})


@allow(read="viewer", write="editor")
def group(request: HttpRequest, name: str) -> HttpResponse:
    found = service.get_group(name)
    if "delete" in request.POST:
        service.delete_group(actor(request), name)
        messages.success(request, _("%(name)s is deleted.") % {"name": name})
        return redirect("groups")
    form = GroupForm(request.POST or None, initial=found.model_dump())
    form.fields["name"].disabled = True
    members = Skill.objects.filter(archived=False, shown__group=name).order_by("name")
    context = {"form": form, "group": found, "members": members.values_list("name", flat=True)[:SHOWN_SKILLS]}
    return _save(request, form) or render(request, "groups/form.html", context)


def _save(request: HttpRequest, form: GroupForm) -> HttpResponse | None:
    if form.is_valid():
        changes = dict(form.cleaned_data)
        with refusals_on(form):
            saved = service.save_group(actor(request), changes.pop("name"), changes)
            messages.success(request, _("%(name)s is saved.") % {"name": saved.name})
            return redirect("groups")
    return None


urlpatterns = [
    path("groups", groups, name="groups"),
    path("groups/-/new", new_group, name="group-new"),
    path("groups/<path:name>", group, name="group"),
]
