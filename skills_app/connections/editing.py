"""Creating and changing connections."""

import ssl
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from django.apps import apps
from django.conf import settings as server_settings
from pydantic import BeforeValidator, Field, PlainSerializer

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Change
from skills_app.changes.writes import NamedWrite
from skills_app.connections import selectors
from skills_app.core.connections.unsealed import (
    CODE_FIELDS,
    FIXED_FIELDS,
    PLAIN_FIELDS,
    SECRET_FIELDS,
    UnsealedConnection,
)
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Conflict, Forbidden, Invalid
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.models import Connection

HIDDEN, REPLACED = "••••••", "•••••• (new)"
COMMAND_IS_CODE = Text("A command and its variables run on the server, so they enter only there, as code does.")
HOW_CODE_ENTERS = Text(
    "Run agent-skills import or apply on the server, or use an admin's token if it has AGENT_SKILLS_REMOTE_CODE=on."
)

Sealed = Annotated[
    dict[str, Any],
    BeforeValidator(lambda value: encryption.unseal(value) if isinstance(value, str) else value),
    PlainSerializer(encryption.seal),
    Field(repr=False),
]
"""Fields of `UnsealedConnection`, which are encrypted whenever the write is stored."""


class ConnectionWrite(NamedWrite):
    thing = Thing.CONNECTION
    model = Connection
    missing = Text("No connection is called {name}.")


class CreateConnection(ConnectionWrite):
    kind: Literal["create_connection"] = "create_connection"
    settings: Sealed
    team: str = ""
    """By default the actor's only team, else the default one."""

    creates = True

    def diff(self, connections: Mapping[str, Connection]) -> list[FieldChange]:
        return connection_diff({}, self._unsealed().model_dump(exclude_defaults=True))

    def apply(self, edit: Change, row: Connection | None) -> None:
        team = policy.team_for_new(edit.actor, Thing.CONNECTION, self.team)
        unsealed = self._unsealed()
        _require_right_to_code(edit.actor, {}, unsealed)
        is_for_routing = server_settings.EMBEDDINGS.startswith(f"connection:{self.name}/")
        if is_for_routing and not policy.may_everywhere(edit.actor, Verb.CHANGE, Thing.CONNECTION):
            raise Forbidden(Text("Routing sends every team's messages to this connection, so an admin must create it."))
        if Connection.objects.filter(name=self.name).exists():
            raise Conflict.about("name", Text("A connection is already called {name}.", name=self.name))
        edit.record("connection.create", target=self.name, after=_save(Connection(team_id=team), unsealed).public())

    def _unsealed(self) -> UnsealedConnection:
        return UnsealedConnection.parse(self.settings | {"name": self.name})


class ChangeConnection(ConnectionWrite):
    """An omitted field is unchanged. `headers` and `query` replace them all; `oauth` may leave out its secret."""

    kind: Literal["change_connection"] = "change_connection"
    changes: Sealed

    def diff(self, connections: Mapping[str, Connection]) -> list[FieldChange]:
        row = connections[self.name]
        return connection_diff(readable_settings(row), self._unsealed(row).model_dump())

    def apply(self, edit: Change, row: Connection) -> None:
        before = row.public()
        unsealed = self._unsealed(row)
        _require_right_to_code(edit.actor, readable_settings(row), unsealed)
        _save(row, unsealed)
        _end_other_grants(row, unsealed)
        replaced = {"secrets_replaced": True} if any(map(self.changes.get, SECRET_FIELDS)) else {}
        edit.record("connection.update", target=self.name, before=before, after=row.public() | replaced)

    def _unsealed(self, row: Connection) -> UnsealedConnection:
        unsealed = UnsealedConnection.parse(row.plain() | _with_secrets(row, self.changes))
        for field in FIXED_FIELDS:
            if getattr(unsealed, field) != getattr(row, field):
                raise Invalid.about(field, Text("This field never changes."))
        return unsealed


def create_connection(actor: Actor, data: Mapping[str, Any], team: str = "") -> Connection:
    """`data` has the fields of `UnsealedConnection`."""
    team = policy.team_for_new(actor, Thing.CONNECTION, team)
    name = UnsealedConnection.parse(data).name
    ChangeSet.of(CreateConnection(name=name, settings=dict(data), team=team)).apply(actor)
    return selectors.get_connection(actor, name)


def update_connection(actor: Actor, name: str, changes: Mapping[str, Any]) -> Connection:
    ChangeSet.of(ChangeConnection(name=name, changes=dict(changes))).apply(actor)
    return selectors.get_connection(actor, name)


def readable_settings(connection: Connection) -> dict[str, Any]:
    """Every field, with the secrets unencrypted. If the secret key has changed, those are left out."""
    try:
        return connection.unsealed().model_dump()
    except encryption.WrongKey:
        return connection.plain()


def connection_diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    """Compares fields of `UnsealedConnection`. It shows that a secret is added, replaced or removed, and no more."""
    return [_hidden(each) if _is_secret(each.field) else each for each in changed_fields(_flat(before), _flat(after))]


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Each header, query parameter and OAuth setting becomes a field, such as `headers.Authorization`."""
    flat = {field: value for field, value in settings.items() if field not in SECRET_FIELDS}
    for field in SECRET_FIELDS:
        secret = settings.get(field) or {}
        flat |= {f"{field}.{name}": secret[name] for name in secret} if isinstance(secret, dict) else {field: secret}
    return flat


def _is_secret(field: str) -> bool:
    group, _, name = field.partition(".")
    return name == "client_secret" if group == "oauth" else group in SECRET_FIELDS


def _hidden(change: FieldChange) -> FieldChange:
    if change.before is None:
        return FieldChange(change.field, None, HIDDEN)
    return FieldChange(change.field, HIDDEN, None if change.after is None else REPLACED)


def _require_right_to_code(actor: Actor, before: Mapping[str, Any], after: UnsealedConnection) -> None:
    changed = any((before.get(field) or None) != (getattr(after, field) or None) for field in CODE_FIELDS)
    if changed and not policy.may(actor, Verb.ADD_CODE, Thing.SKILL):
        raise Forbidden(COMMAND_IS_CODE, HOW_CODE_ENTERS)


def _with_secrets(connection: Connection, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The changes on top of the stored secrets. If the secret key has changed, new secrets must be given."""
    try:
        stored = encryption.unseal(connection.sealed)
    except encryption.WrongKey:
        if not changes.keys() & SECRET_FIELDS:
            raise
        stored = {"headers": {}, "oauth": None}
    merged = {**stored, **changes}
    if stored["oauth"] and isinstance(merged["oauth"], dict):
        merged["oauth"] = stored["oauth"] | merged["oauth"]
    return merged


def _end_other_grants(connection: Connection, unsealed: UnsealedConnection) -> None:
    """End the grants that users gave under other terms, since a token for one system must never be sent to another.

    The models are given by name, because this app cannot import those of agents_app.
    """
    terms = encryption.fingerprint_json(unsealed.grant_terms)
    for table in ("GrantLink", "UserGrant"):
        apps.get_model("agents_app", table).objects.filter(connection=connection).exclude(terms=terms).delete()


def _save(connection: Connection, unsealed: UnsealedConnection) -> Connection:
    if unsealed.ca_certificate:
        try:
            ssl.create_default_context(cadata=unsealed.ca_certificate)
        except (ssl.SSLError, TypeError, ValueError):
            raise Invalid.about("ca_certificate", Text("Paste one or more certificates in PEM form.")) from None
    for field in PLAIN_FIELDS:
        value = getattr(unsealed, field)
        # The answer and the audit record are made from this object, and must show the text as it is stored.
        setattr(connection, field, storable(value) if isinstance(value, str) else value)
    connection.sealed = encryption.seal(unsealed.model_dump(include=set(SECRET_FIELDS)))
    connection.header_names = list(unsealed.headers)
    connection.query_names = list(unsealed.query)
    connection.env_names = list(unsealed.env)
    connection.oauth = unsealed.oauth.model_dump(exclude={"client_secret"}) if unsealed.oauth else None
    connection.save()
    return connection
