"""Moving skills between groups. The group is part of a definition, so each move publishes a version."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, Self

from agents_app.releases import publishing, rollouts
from skills_app.accounts.actor import Actor
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.writes import Batch, SkillWrite, Write
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.models import Skill


class MoveToGroup(SkillWrite):
    kind: Literal["move_to_group"] = "move_to_group"
    group: str | None

    related = ("live", "shown__bundle", "rollout")

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        return changed_fields({"group": skills[self.skill].current.definition.group}, {"group": self.group})

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        amendments = {}
        for write in writes:
            if not write.diff(batch.skills):
                continue
            skill, group = batch.skills[write.skill], write.group
            if rollouts.rollout_of(skill):
                message = Text("{name} is being rolled out, and moving it would end the rollout.", name=skill.name)
                raise Conflict(message, Text("Finish the rollout first."))
            amendments[skill] = publishing.Amendment({"group": group}, f"→ {group or '∅'}", skill.current.label)
        publishing.amend(batch.edit, amendments, publishing.Terms())


def move_skills(actor: Actor, names: Collection[str], group: str, expected: Mapping[str, int] | None = None) -> None:
    """All of them move, or none. An empty `group` takes them out of the group that they are in."""
    writes: list[Write] = [MoveToGroup(skill=name, group=group.strip() or None) for name in dict.fromkeys(names)]
    ChangeSet(writes=writes, expected=dict(expected or {})).apply(actor)
