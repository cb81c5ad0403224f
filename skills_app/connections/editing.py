"""Creating and changing connections."""

import ssl
from collections.abc import Mapping
from typing import Any

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.transaction import change
from skills_app.connections import selectors
from skills_app.core.connections.unsealed import FIXED_FIELDS, PLAIN_FIELDS, SECRET_FIELDS, UnsealedConnection
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.models import Connection


def create_connection(actor: Actor, data: Mapping[str, Any]) -> Connection:
    """`data` has the fields of `UnsealedConnection`."""
    policy.require(actor, Verb.CHANGE, Thing.CONNECTION)
    unsealed = UnsealedConnection.parse(data)
    with change(actor) as edit:
        if Connection.objects.filter(name=unsealed.name).exists():
            raise Conflict.about("name", Text("A connection is already called {name}.", name=unsealed.name))
        connection = _save(Connection(), unsealed)
        edit.record("connection.create", target=connection.name, after=connection.public())
    return connection


def update_connection(actor: Actor, name: str, changes: Mapping[str, Any]) -> Connection:
    """An omitted field is unchanged. `headers` and `query` replace them all; `oauth` may leave out its secret."""
    with change(actor) as edit:
        connection = selectors.get_connection(actor, name)
        policy.require(actor, Verb.CHANGE, connection)
        before = connection.public()
        unsealed = UnsealedConnection.parse(connection.plain() | _with_secrets(connection, changes))
        for field in FIXED_FIELDS:
            if getattr(unsealed, field) != before[field]:
                raise Invalid.about(field, Text("This field never changes."))
        _save(connection, unsealed)
        replaced = {"secrets_replaced": True} if any(map(changes.get, SECRET_FIELDS)) else {}
        edit.record("connection.update", target=name, before=before, after=connection.public() | replaced)
    return connection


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
    connection.oauth = unsealed.oauth.model_dump(exclude={"client_secret"}) if unsealed.oauth else None
    connection.save()
    return connection
