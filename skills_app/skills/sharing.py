"""Skills that other teams share with an actor's agents. The actor sees only the parts that those agents are served."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.models import Skill
from skills_app.skills.search import mentions_all


@dataclass(frozen=True)
class SharedSkill:
    name: str
    team: str
    enabled: bool
    live_version: int
    definition: dict[str, Any]
    """What an agent can read of the live version. It says nothing of how the skill is run."""


def find_shared(actor: Actor, words: str = "") -> QuerySet[Skill]:
    """The shared skills, by name. The rows hold more than the actor may see, so show them only through `as_shared`."""
    served = Skill.objects.filter(archived=False, live__isnull=False).select_related("live").order_by("name")
    return policy.shared_with(actor, served).filter(*mentions_all(words, ("name", "live__title")))


def as_shared(skill: Skill) -> SharedSkill:
    assert skill.live is not None
    definition = skill.live.definition
    seen = {"description": definition.visible_description, "parameters": definition.visible_parameters}
    seen |= definition.model_dump(include={"name", "title", "kind", "returns", "confirmation_policy", "confirm_by"})
    return SharedSkill(skill.name, skill.team_id, skill.enabled, skill.live.number, seen)


def shared_skill(actor: Actor, name: str) -> SharedSkill | None:
    skill = find_shared(actor).filter(name=name).first()
    return as_shared(skill) if skill else None
