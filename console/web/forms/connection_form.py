"""The form for a connection. Only the secrets are declared here, and the other fields come from the definition."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from console.web.display import labels
from console.web.forms import choices
from console.web.forms.fields import PairsField
from console.web.forms.labelled import fields_of
from console.web.forms.merging import MergingForm
from skills_app.core.connections.unsealed import CODE_FIELDS, FIXED_FIELDS, PLAIN_FIELDS, OAuth, UnsealedConnection

if TYPE_CHECKING:
    from skills_app.models import Connection

# When the form comes back with an error, htmx leaves these inputs in place. So a secret that was typed is still
# there, although the server never sends it back.
_SECRET_INPUT: dict[str, Any] = {"hx-preserve": True, "class": "mono", "spellcheck": "false"}


class SecretArea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


class ConnectionForm(MergingForm):
    use_required_attribute = False

    headers = PairsField(
        separator=": ",
        label=_("Headers"),
        required=False,
        help_text=_("One to a line. They are encrypted, and never shown again."),
        widget=SecretArea(_SECRET_INPUT | {"rows": 2, "autocomplete": "off", "placeholder": "Authorization: Bearer …"}),
    )
    removed_headers = forms.MultipleChoiceField(
        label=_("Remove stored headers"), required=False, widget=forms.CheckboxSelectMultiple
    )
    query = PairsField(
        label=_("Query parameters"),
        required=False,
        help_text=_("For a key that goes in the URL. One to a line, not percent-encoded. Encrypted like the headers."),
        widget=SecretArea(_SECRET_INPUT | {"rows": 2, "autocomplete": "off", "placeholder": "key = …"}),
    )
    removed_query = forms.MultipleChoiceField(
        label=_("Remove stored query parameters"), required=False, widget=forms.CheckboxSelectMultiple
    )
    oauth_client_secret = forms.CharField(
        label=_("Client secret"),
        required=False,
        widget=forms.PasswordInput(_SECRET_INPUT | {"autocomplete": "new-password"}),
    )

    def __init__(self, data: QueryDict | None, stored: Connection | None = None) -> None:
        super().__init__(data)
        self.fields.update(fields_of(UnsealedConnection))
        for name, field in fields_of(OAuth).items():
            field.required = False  # OAuth2 as a whole is optional.
            self.fields[f"oauth_{name}"] = field
        choices.offer(self, "kind", labels.CONNECTION_KINDS)
        choices.offer(self, "auth", labels.CONNECTION_AUTH)
        self.fields["auth"].required = False  # The page has no such field for a local MCP server.
        if stored:
            self.initial = stored.plain() | {f"oauth_{name}": value for name, value in (stored.oauth or {}).items()}
            choices.offer(self, "removed_headers", {header: header for header in stored.header_names})
            choices.offer(self, "removed_query", {name: name for name in stored.query_names})
            for name in FIXED_FIELDS:
                self.fields[name].disabled = True

    def values(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """What to store. A secret that was left empty is left out, and so stays as it is."""
        data = self.cleaned_data
        values = {name: data[name] for name in PLAIN_FIELDS if name not in CODE_FIELDS}
        values["auth"] = values["auth"] or "shared"
        oauth = {name: data[f"oauth_{name}"] for name in OAuth.model_fields}
        if not oauth["client_secret"]:
            del oauth["client_secret"]
        values["oauth"] = oauth if oauth["token_url"] or "client_secret" in oauth else None
        # Case matters in a query parameter's name, but not in a header's.
        for field, fold in (("headers", str.lower), ("query", str.strip)):
            if gone := {fold(name) for name in (*data[field], *data[f"removed_{field}"])}:
                kept = {name: value for name, value in stored.get(field, {}).items() if fold(name) not in gone}
                values[field] = kept | data[field]
        return values
