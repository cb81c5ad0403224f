"""Reading connections, on behalf of an actor."""

from collections import Counter
from typing import Any

from django.db.models import F, Func, QuerySet

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.connections import lookup
from skills_app.core.connections import commands
from skills_app.models import Connection, Skill


def get_connection(actor: Actor, name: str) -> Connection:
    return lookup.get_connection(name, find_connections(actor))


def find_connections(actor: Actor, *kinds: str) -> QuerySet[Connection]:
    """The connections of these kinds, or of every kind, by name."""
    connections = policy.visible_to(actor, Connection.objects.order_by("name"))
    return connections.filter(kind__in=kinds) if kinds else connections


def connection_names(actor: Actor, *kinds: str, team: str = "") -> list[str]:
    found = find_connections(actor, *kinds)
    return list((found.filter(team=team) if team else found).values_list("name", flat=True))


def connection_kinds(actor: Actor, *kinds: str) -> dict[str, str]:
    """Each connection's name and kind."""
    return dict(find_connections(actor, *kinds).values_list("name", "kind"))


def skill_counts(actor: Actor) -> Counter[str]:
    """For each connection's name, how many skills use it. Archived skills do not count."""
    skills = policy.visible_to(actor, Skill.objects.filter(archived=False))
    return Counter(row["used"] for row in skills.values(used=Func(F("shown__connections"), function="unnest")))


def stored_secrets(actor: Actor, connection: Connection) -> dict[str, Any]:
    """The secrets by field, for someone who is replacing some of them. They must never be shown."""
    policy.require(actor, Verb.CHANGE, connection)
    return _secrets(connection)


def command_line(actor: Actor, connection: Connection) -> str:
    """The command with its arguments, for those who may change the connection.

    Everyone else sees only the program, because an argument may be a secret that is not recognised as one.
    """
    if not connection.command or not policy.may(actor, Verb.CHANGE, connection):
        return connection.command
    try:
        unsealed = connection.unsealed()
    except encryption.WrongKey:
        return connection.command
    return commands.command_line(unsealed.command, unsealed.args, unsealed.env)


def secret_fingerprints(actor: Actor, connection: Connection) -> dict[str, str]:
    """With these a form can tell that someone has changed a secret, without knowing the secret."""
    policy.require(actor, Verb.READ, connection)
    return {field: encryption.fingerprint_json(secret) for field, secret in _secrets(connection).items()}


def _secrets(connection: Connection) -> dict[str, Any]:
    """The connection's secrets by field. They count as absent if they were encrypted with another secret key."""
    try:
        secrets = encryption.unseal(connection.sealed)
    except encryption.WrongKey:
        secrets = {}
    return {
        "headers": secrets.get("headers", {}),
        "query": secrets.get("query", {}),
        "oauth_client_secret": (secrets.get("oauth") or {}).get("client_secret"),
    }
