"""Connections. A secret is never shown again, not even in a form that comes back with an error."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from agents_app.agents.connection_checks import check_connection
from agents_app.agents.connection_deletion import delete_connection
from agents_app.agents.grants.links import redirect_uri
from agents_app.agents.grants.selectors import connected_to
from agents_app.agents.selectors import connection_users
from agents_app.agents.server_output import latest_notes
from console.shared.access import about, actor
from console.web.display import labels
from console.web.display.paging import paginate
from console.web.forms.connection_form import ConnectionForm
from console.web.forms.fields import refusals_on
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import go_to, render
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections import editing as service
from skills_app.connections import selectors


@about(Thing.CONNECTION)
def connections(request: HttpRequest) -> HttpResponse:
    page = paginate(request, selectors.find_connections(actor(request)))
    skill_counts = selectors.skill_counts(actor(request))
    rows = [(row, labels.CONNECTION_KINDS[row.kind], skill_counts[row.name]) for row in page.rows]
    return render(request, "connections/list.html", {"page": page, "rows": rows})


@about(Thing.CONNECTION, read=Verb.CHANGE, write=Verb.CHANGE)
def new_connection(request: HttpRequest) -> HttpResponse:
    form = ConnectionForm(request.POST or None)
    form.fields["kind"].initial = request.GET.get("kind")
    if form.is_valid():
        with refusals_on(form):
            created = service.create_connection(actor(request), form.values({}), request.POST.get("team", ""))
            messages.success(request, _("%(name)s is created.") % {"name": created.name})
            return go_to(request, "connection", created.name)
    return render(request, "connections/form.html", {"form": form})


@about(Thing.CONNECTION, write=Verb.CHANGE)
@in_turn
def connection(request: HttpRequest, name: str) -> HttpResponse:
    found = selectors.get_connection(actor(request), name)
    form = ConnectionForm(request.POST or None, found)
    form.unseen = selectors.secret_fingerprints(actor(request), found)
    if form.is_valid():
        with refusals_on(form):
            secrets = selectors.stored_secrets(actor(request), found)
            service.update_connection(actor(request), name, form.values(secrets))
            messages.success(request, _("%(name)s is saved.") % {"name": name})
            return go_to(request, "connection", name)
    users = connection_users(actor(request), found)
    process = {"command": selectors.command_line(actor(request), found), "notes": latest_notes(actor(request), found)}
    context = {"form": form, "connection": found, "users": users, **process}
    if found.auth == "per_user":
        context |= {"connected": connected_to(actor(request), found), "redirect_uri": redirect_uri(name)}
    return render(request, "connections/form.html", context)


@about(Thing.CONNECTION, read=Verb.TRY, write=Verb.TRY)
@require_POST
def test(request: HttpRequest, name: str) -> HttpResponse:
    as_user = selectors.get_connection(actor(request), name).auth != "shared"
    context = {"failure": check_connection(actor(request), name), "as_user": as_user}
    return render(request, "connections/verdict.html", context)


@about(Thing.CONNECTION, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def delete(request: HttpRequest, name: str) -> HttpResponse:
    found = selectors.get_connection(actor(request), name)
    # Every save encrypts the secrets again, so `sealed` changes whenever the connection does.
    require_unchanged(request, found.sealed, connection_users(actor(request), found).archived_skills)
    delete_connection(actor(request), name)
    messages.success(request, _("%(name)s is deleted.") % {"name": name})
    return redirect("connections")


urlpatterns = [
    path("connections", connections, name="connections"),
    path("connections/-/new", new_connection, name="connection-new"),
    path("connections/<name>", connection, name="connection"),
    path("connections/<name>/test", test, name="connection-test"),
    path("connections/<name>/delete", delete, name="connection-delete"),
]
