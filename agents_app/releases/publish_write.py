"""The write of a change set that publishes a version."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from agents_app.releases import publishing, rollouts
from skills_app.changes.writes import Batch, Write
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.models import Skill
from skills_app.skills.editing import require_unarchived
from skills_app.skills.lookup import version_numbered


class Publish(Write):
    """Serve a stored version to everyone, ending any rollout. The skill's gate applies, as for any release."""

    kind: Literal["publish"] = "publish"
    version: int
    guard: bool = True

    related = ("live", "shown", "rollout")

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        skill = skills[self.skill]
        rollout = rollouts.describe_rollout(rollouts.rollout_of(skill))
        before = {"live_version": skill.live.number if skill.live else None, "rollout": rollout}
        return changed_fields(before, {"live_version": self.version})

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        for write in writes:
            skill = batch.skills[write.skill]
            require_unarchived(skill)
            publishing.make_live(batch.edit, skill, version_numbered(skill, write.version), guard=write.guard)
