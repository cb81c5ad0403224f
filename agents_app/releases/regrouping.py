"""Moving skills between groups. The group is part of a definition, so each move publishes a version."""

from collections.abc import Collection

from agents_app.releases import publishing, rollouts
from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import Scope, change
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.skills.editing import skill_to_change


def move_skills(actor: Actor, names: Collection[str], group: str) -> None:
    """All of them move, or none. An empty `group` takes them out of theirs."""
    target = group.strip() or None
    with change(actor, Scope.SKILLS) as edit:
        for skill in (skill_to_change(edit, name) for name in dict.fromkeys(names)):
            current = skill.current
            if current.definition.group == target:
                continue
            if rollouts.rollout_of(skill):
                message = Text("{name} is being rolled out, and moving it would end the rollout.", name=skill.name)
                raise Conflict(message, Text("Finish the rollout first."))
            publishing.amend(edit, skill, {"group": target}, f"→ {target or '∅'}", label=current.label)
