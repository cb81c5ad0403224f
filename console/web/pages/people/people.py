"""Who can sign in, and with which role."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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
from console.shared.password_links import password_link
from console.web.display.labels import ROLES
from console.web.display.paging import paginate
from console.web.forms.fields import refusals_on
from console.web.forms.shown_once import redirect_with_secret, render_with_secret
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import back
from skills_app.accounts import people as service
from skills_app.accounts import selectors
from skills_app.accounts.policy import Thing, Verb

if TYPE_CHECKING:
    from skills_app.models import User


class PersonForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("User name"), max_length=150)
    email = forms.CharField(label=gettext_lazy("Email"), required=False, widget=forms.EmailInput)
    role = forms.ChoiceField(label=gettext_lazy("Role"), choices=ROLES, initial="viewer", required=False)


@about(Thing.PERSON, write=Verb.CHANGE)
def people(request: HttpRequest) -> HttpResponse:
    form = PersonForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            return _redirect_with_link(request, service.create_user(actor(request), form.cleaned_data))
    return _page(request, form)


def _redirect_with_link(request: HttpRequest, user: User) -> HttpResponse:
    return redirect_with_secret(request, {"name": user.username, "link": password_link(user)}, "people")


def _page(request: HttpRequest, form: PersonForm) -> HttpResponse:
    page = paginate(request, selectors.find_users(actor(request), request.GET.get("q", "").strip()))
    context = {"page": page, "form": form, "roles": ROLES, "has_provider": bool(settings.OIDC_ISSUER)}
    return render_with_secret(request, "people/list.html", context)


def _person_if_unchanged(request: HttpRequest, name: str) -> User:
    """Get the person, but refuse if their role, state or password link has changed since the page was drawn."""
    person = selectors.get_user(actor(request), name)
    require_unchanged(request, person.pk, person.role, person.is_active, person.link_made_at)
    return person


@about(Thing.PERSON, write=Verb.CHANGE)
@require_POST
@in_turn
def change_person(request: HttpRequest, name: str) -> HttpResponse:
    person = _person_if_unchanged(request, name)
    changes: dict[str, Any] = {}
    if "role" in request.POST:
        changes["role"] = request.POST["role"]
    if "active" in request.POST:
        changes["active"] = request.POST["active"] == "true"
    service.update_user(actor(request), name, changes)
    messages.success(request, _("Saved the change to %(name)s.") % {"name": name})
    return redirect("/") if person == request.user else back(request)


@about(Thing.PERSON, write=Verb.CHANGE)
@require_POST
@in_turn
def new_password(request: HttpRequest, name: str) -> HttpResponse:
    return _redirect_with_link(
        request, service.allow_new_password(actor(request), _person_if_unchanged(request, name).username)
    )


@about(Thing.PERSON, write=Verb.CHANGE)
@require_POST
@in_turn
def delete_person(request: HttpRequest, name: str) -> HttpResponse:
    service.delete_user(actor(request), _person_if_unchanged(request, name).username)
    messages.success(request, _("Deleted %(name)s.") % {"name": name})
    return redirect("people")


urlpatterns = [
    path("people", people, name="people"),
    path("people/<name>/change", change_person, name="person-change"),
    path("people/<name>/password-link", new_password, name="person-password"),
    path("people/<name>/delete", delete_person, name="person-delete"),
]
