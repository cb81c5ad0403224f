"""Skills that one conversation brings with it.

Agents may add them very often, so adding one is not a `change`. That would hold up other writes, such as a switch-off,
and make every call check its snapshot again. Instead they have their own lock and their own rising `stamp`, which
workers follow as they follow the store's revision.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import BigIntegerField, Count, Func, Q, Sum
from django.utils import timezone
from pydantic import Field

from agents_app.models import TemporarySkill
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.transaction import CHANNEL
from skills_app.changes.write_lock import watched_transaction
from skills_app.core import budget
from skills_app.core.definition.fields import Definition, parse_definition
from skills_app.core.errors import Conflict, Invalid, TooLarge
from skills_app.core.schema.compiling import MAX_NAME_PATTERN_BYTES, MAX_NAME_PATTERNS, has_costly_name_patterns
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.names import RESERVED_NAMES
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill

MAX_PER_CONVERSATION = 20
MAX_PER_AGENT = 10_000
MAX_BYTES = 64 * 1024
MAX_BYTES_PER_AGENT = 32 * 1024 * 1024

LATEST_STAMP = f"SELECT coalesce(max(stamp), 0) FROM {TemporarySkill._meta.db_table}"
_TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtext('agent-skills temporary skills'))"
# A stamp is at least the time in milliseconds, so none is used again after the latest skill has been deleted.
_NEXT_STAMP = f"""
    SELECT greatest(({LATEST_STAMP}) + 1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint),
        pg_notify('{CHANNEL}', '')
"""
_COSTLY_PATTERNS = Text(
    "A temporary skill has at most {limit} patternProperties. Each must be valid, and compile to at most {size} KB.",
    limit=MAX_NAME_PATTERNS,
    size=MAX_NAME_PATTERN_BYTES >> 10,
)
_OVER_BUDGET = Text(
    "The schema could not be checked within the {seconds} s that a request may use.", seconds=f"{budget.SECONDS:g}"
)


class Lifetime(Strict):
    ttl_s: float = Field(3600, gt=0, le=24 * 3600)


def parse_temporary_skill(data: dict[str, Any]) -> tuple[Definition, Lifetime]:
    if len(jsontext.encode(data)) > MAX_BYTES:
        raise TooLarge(Text("A temporary skill is at most {limit} KB.", limit=MAX_BYTES >> 10))
    lifetime = Lifetime.parse({"ttl_s": data["ttl_s"]} if data.get("ttl_s") is not None else {})
    if has_costly_name_patterns({"allOf": [data.get("parameters"), data.get("returns")]}):
        raise Invalid.about("parameters", _COSTLY_PATTERNS)
    try:
        definition = parse_definition({field: value for field, value in data.items() if field != "ttl_s"})
    except budget.OverBudget:
        raise Invalid.about("parameters", _OVER_BUDGET) from None
    if not definition.client_run:
        raise Invalid.about("executor", Text("A temporary skill is always client-run."))
    return definition, lifetime


def add_temporary_skill(actor: Actor, conversation: str, definition: Definition, lifetime: Lifetime) -> datetime:
    """Returns when it expires. Sending a name again replaces that skill."""
    policy.require(actor, Verb.CHANGE, Thing.TEMPORARY_SKILL)
    name, data = definition.name, definition.data()
    if name in RESERVED_NAMES or Skill.objects.filter(name=name).exists():
        raise Conflict.about("name", Text("A skill is already called {name}.", name=name))
    expires_at = timezone.now() + timedelta(seconds=lifetime.ttl_s)
    with watched_transaction(), connection.cursor() as cursor:
        cursor.execute(_TAKE_TURN)
        _check_room(actor.name, conversation, name, len(jsontext.encode(data)))
        cursor.execute(_NEXT_STAMP)
        values = {"data": data, "expires_at": expires_at, "stamp": cursor.fetchone()[0]}
        TemporarySkill.objects.update_or_create(values, agent=actor.name, conversation=conversation, name=name)
    return expires_at


def _check_room(agent: str, conversation: str, name: str, size: int) -> None:
    others = TemporarySkill.objects.filter(agent=agent, expires_at__gt=timezone.now())
    found = others.exclude(conversation=conversation, name=name).aggregate(
        all=Count("id"),
        here=Count("id", filter=Q(conversation=conversation)),
        size=Sum(Func("data", function="octet_length", output_field=BigIntegerField()), default=0),
    )
    if found["here"] >= MAX_PER_CONVERSATION or found["all"] >= MAX_PER_AGENT:
        message = Text(
            "A conversation has at most {each} temporary skills, and an agent {all}.",
            each=MAX_PER_CONVERSATION,
            all=MAX_PER_AGENT,
        )
    elif found["size"] + size > MAX_BYTES_PER_AGENT:
        message = Text("An agent's temporary skills take at most {limit} MB in all.", limit=MAX_BYTES_PER_AGENT >> 20)
    else:
        return
    raise Conflict(message, Text("Wait for one to expire, or store the skill."), code="TOO_MANY_SKILLS")
