"""Reading connections, on behalf of an actor."""

from collections import Counter

from django.db.models import F, Func, QuerySet

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.connections import lookup
from skills_app.models import Connection, Skill


def get_connection(actor: Actor, name: str) -> Connection:
    return lookup.get_connection(name, find_connections(actor))


def find_connections(actor: Actor, *kinds: str) -> QuerySet[Connection]:
    """The connections of these kinds, or of every kind, by name."""
    connections = policy.visible_to(actor, Connection.objects.order_by("name"))
    return connections.filter(kind__in=kinds) if kinds else connections


def connection_names(actor: Actor, *kinds: str) -> list[str]:
    return list(connection_kinds(actor, *kinds))


def connection_kinds(actor: Actor, *kinds: str) -> dict[str, str]:
    """Each connection's name and kind."""
    return dict(find_connections(actor, *kinds).values_list("name", "kind"))


def skill_counts(actor: Actor) -> Counter[str]:
    """For each connection's name, how many skills use it. Archived skills do not count."""
    skills = policy.visible_to(actor, Skill.objects.filter(archived=False))
    return Counter(row["used"] for row in skills.values(used=Func(F("shown__connections"), function="unnest")))
