"""What the editor opens with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from console.web.responses import whole_number
from skills_app.accounts.actor import Actor
from skills_app.skills.selectors import get_skill, get_version

if TYPE_CHECKING:
    from skills_app.models import Skill, Version


def starting_point(actor: Actor, skill: Skill, asked: str | None) -> Version:
    number = whole_number(asked)
    return get_version(actor, skill, number) if number else skill.current


def cloned(actor: Actor, source: str) -> dict[str, Any]:
    """A copy of a skill's definition under a new name, or nothing when there is no source."""
    return get_skill(actor, source).current.definition.authored() | {"name": f"{source[:59]}_copy"} if source else {}


def with_example(definition: dict[str, Any], message: str) -> dict[str, Any]:
    """The definition with one more example message, which the operator has yet to save."""
    example, examples = " ".join(message.split()), definition.get("examples", [])
    return definition | {"examples": [*examples, example]} if example and example not in examples else definition
