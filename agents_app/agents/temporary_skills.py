"""Skills that one conversation brings with it."""

from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone
from pydantic import Field

from agents_app.models import TemporarySkill
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.transaction import Scope, change
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Conflict, Invalid, TooLarge
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.names import RESERVED_NAMES
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill
from skills_app.skills.references import References

MAX_PER_CONVERSATION = 20
MAX_PER_AGENT = 10_000
MAX_BYTES = 64 * 1024


class Lifetime(Strict):
    ttl_s: float = Field(3600, gt=0, le=24 * 3600)


def add_temporary_skill(actor: Actor, conversation: str, data: dict[str, Any]) -> tuple[Definition, datetime]:
    """Returns the definition and when it expires. Sending a name again replaces that skill."""
    policy.require(actor, Verb.CHANGE, Thing.TEMPORARY_SKILL)
    if len(jsontext.encode(data)) > MAX_BYTES:
        raise TooLarge(Text("A temporary skill is at most {limit} KB.", limit=MAX_BYTES >> 10))
    lifetime = Lifetime.parse({"ttl_s": data["ttl_s"]} if data.get("ttl_s") is not None else {})
    definition = References().parse({field: value for field, value in data.items() if field != "ttl_s"})
    if not definition.client_run:
        raise Invalid.about("executor", Text("A temporary skill is always client-run."))
    name, expires_at = definition.name, timezone.now() + timedelta(seconds=lifetime.ttl_s)
    with change(actor, Scope.SKILLS) as edit:
        if name in RESERVED_NAMES or Skill.objects.filter(name=name).exists():
            raise Conflict.about("name", Text("A skill is already called {name}.", name=name))
        others = TemporarySkill.objects.filter(agent=actor.name, expires_at__gt=timezone.now())
        others = others.exclude(conversation=conversation, name=name)
        if others.filter(conversation=conversation).count() >= MAX_PER_CONVERSATION or others.count() >= MAX_PER_AGENT:
            raise Conflict(
                Text(
                    "A conversation has at most {each} temporary skills, and an agent {all}.",
                    each=MAX_PER_CONVERSATION,
                    all=MAX_PER_AGENT,
                ),
                Text("Wait for one to expire, or store the skill."),
                code="TOO_MANY_SKILLS",
            )
        TemporarySkill.objects.update_or_create(
            {"data": definition.data(), "expires_at": expires_at, "stamp": edit.revision},
            agent=actor.name,
            conversation=conversation,
            name=name,
        )
    return definition, expires_at
