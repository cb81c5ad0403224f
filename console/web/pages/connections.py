"""Connections. Secrets go in and are never drawn again, not even in a form that came back with an error."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import F, Func
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from agents_app.agents.connection_users import delete_connection, users_of
from console.shared.access import about, actor
from console.web.display import labels
from console.web.display.paging import paginate
from console.web.forms import choices
from console.web.forms.fields import PairsField, TextField, line, number, refusals_on, textarea
from console.web.forms.merging import MergingForm
from console.web.forms.stale import digest, in_turn, require_unchanged
from console.web.responses import go_to, render
from skills_app import encryption
from skills_app.accounts.policy import Thing, Verb
from skills_app.connections import editing as service
from skills_app.connections.checking import check_connection
from skills_app.models import Connection, Skill

_OAUTH_FIELDS = ("token_url", "client_id", "client_secret", "scope")


class SecretArea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


# htmx leaves these inputs in place when the form is redrawn, so what was typed survives without being sent back.
_KEPT: dict[str, Any] = {"hx-preserve": True, "class": "mono", "spellcheck": "false"}


class ConnectionForm(MergingForm):
    use_required_attribute = False

    name = line(_("Name"), _("Skills refer to it by this name. It cannot be changed later."), "erp", required=True)
    kind = forms.ChoiceField(label=_("Kind"), choices=labels.CONNECTION_KINDS)
    url = line("URL", _("No skill can reach anything outside it."), "https://erp.example.com/api", required=True)
    headers = PairsField(
        separator=": ",
        label=_("Headers"),
        required=False,
        help_text=_("One to a line. They are encrypted, and never shown again."),
        widget=SecretArea(_KEPT | {"rows": 2, "autocomplete": "off", "placeholder": "Authorization: Bearer …"}),
    )
    removed_headers = forms.MultipleChoiceField(
        label=_("Remove stored headers"), required=False, widget=forms.CheckboxSelectMultiple
    )
    max_concurrent = number(_("Most calls at once"), _("Keeps a slow system from holding up the others."))
    shared_session = forms.BooleanField(
        label=_("All callers share one MCP session"),
        required=False,
        help_text=_(
            "Only for a server that keeps nothing between calls. Otherwise each agent and user gets their own."
        ),
    )
    success = line(
        _("Success rule"), _("CEL over status and body. Empty accepts any 2xx."), "body.code == 0", mono=True
    )
    result_path = line(_("Result path"), example="data", mono=True)
    error_path = line(_("Error path"), example="msg", mono=True)
    oauth_token_url = line(_("Token URL"), _("Leave it empty for no OAuth2."))
    oauth_client_id = line(_("Client ID"))
    oauth_client_secret = forms.CharField(
        label=_("Client secret"), required=False, widget=forms.PasswordInput(_KEPT | {"autocomplete": "new-password"})
    )
    oauth_scope = line(_("Scope"))
    ca_certificate = TextField(
        label=_("Certificates in PEM form"),
        required=False,
        widget=textarea(4, mono=True, placeholder="-----BEGIN CERTIFICATE-----"),
    )

    def values(self, stored_headers: Mapping[str, str]) -> dict[str, Any]:
        """What to store. A secret that was left empty is left out, and so stays as it is."""
        data = self.cleaned_data
        values = {name: data[name] for name in Connection.PLAIN_FIELDS}
        oauth = {name: data[f"oauth_{name}"] for name in _OAUTH_FIELDS}
        if not oauth["client_secret"]:
            del oauth["client_secret"]
        values["oauth"] = oauth if oauth["token_url"] or "client_secret" in oauth else None
        if data["headers"] or data["removed_headers"]:
            gone = {name.lower() for name in (*data["headers"], *data["removed_headers"])}
            kept = {name: value for name, value in stored_headers.items() if name.lower() not in gone}
            values["headers"] = kept | data["headers"]
        return values


@about(Thing.CONNECTION)
def connections(request: HttpRequest) -> HttpResponse:
    page = paginate(request, Connection.objects.order_by("name"))
    named = Skill.objects.filter(archived=False).values(used=Func(F("shown__connections"), function="unnest"))
    users = Counter(row["used"] for row in named)
    rows = [(row, labels.CONNECTION_KINDS[row.kind], users[row.name]) for row in page.rows]
    return render(request, "connections/list.html", {"page": page, "rows": rows})


@about(Thing.CONNECTION, read=Verb.CHANGE, write=Verb.CHANGE)
def new_connection(request: HttpRequest) -> HttpResponse:
    form = ConnectionForm(request.POST or None)
    form.fields["kind"].initial = request.GET.get("kind")
    if form.is_valid():
        with refusals_on(form):
            created = service.create_connection(actor(request), form.values({}))
            messages.success(request, _("%(name)s is created.") % {"name": created.name})
            return go_to(request, "connection", created.name)
    return render(request, "connections/form.html", {"form": form})


@about(Thing.CONNECTION, write=Verb.CHANGE)
@in_turn
def connection(request: HttpRequest, name: str) -> HttpResponse:
    found = service.get_connection(name)
    initial = found.plain() | {f"oauth_{field}": value for field, value in (found.oauth or {}).items()}
    form = ConnectionForm(request.POST or None, initial=initial)
    form.fields["name"].disabled = form.fields["kind"].disabled = True
    choices.offer(form, "removed_headers", {header: header for header in found.header_names})
    headers, client_secret = _secrets(found)
    form.unseen = {"headers": digest(headers), "oauth_client_secret": digest(client_secret)}
    if form.is_valid():
        with refusals_on(form):
            service.update_connection(actor(request), name, form.values(headers))
            messages.success(request, _("%(name)s is saved.") % {"name": name})
            return go_to(request, "connection", name)
    return render(request, "connections/form.html", {"form": form, "connection": found, "users": users_of(name)})


def _secrets(connection: Connection) -> tuple[dict[str, str], str | None]:
    """The headers and the client secret. After a change of secret key they are unreadable, and are entered again."""
    try:
        secrets = encryption.unseal(connection.sealed)
    except encryption.WrongKey:
        return {}, None
    return secrets["headers"], (secrets["oauth"] or {}).get("client_secret")


@about(Thing.CONNECTION, read=Verb.TRY, write=Verb.TRY)
@require_POST
def test(request: HttpRequest, name: str) -> HttpResponse:
    return render(request, "connections/verdict.html", {"failure": check_connection(name)})


@about(Thing.CONNECTION, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def delete(request: HttpRequest, name: str) -> HttpResponse:
    # Every save seals the secrets afresh, so `sealed` serves as a revision.
    require_unchanged(request, service.get_connection(name).sealed, users_of(name).archived_skills)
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
