"""Starting, changing and ending a rollout, which serves a candidate version to some of the callers."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from django.utils import timezone
from pydantic import BeforeValidator, Field

from agents_app.agents.lookup import check_agents
from agents_app.models import Rollout
from agents_app.releases import gate
from agents_app.releases.ramp import Ramp
from skills_app.accounts.actor import Actor
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Change
from skills_app.changes.writes import Batch, SkillWrite
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill, Version
from skills_app.skills.editing import require_unarchived
from skills_app.skills.lookup import version_numbered
from skills_app.skills.references import References
from skills_app.skills.selectors import get_skill

# Applications often keep user ids as numbers. The runtime reads those as text, so a rollout does too.
UserId = Annotated[
    str, Field(min_length=1, max_length=256), BeforeValidator(lambda id: str(id) if type(id) is int else id)
]


class RolloutPlan(Strict):
    version: int
    percent: int = Field(ge=0, le=100)
    agents: list[str] = Field([], max_length=1000)
    users: list[UserId] = Field([], max_length=10_000)
    guard: bool = True
    ramp: Ramp | None = None
    override: gate.Override = ""


def rollout_of(skill: Skill) -> Rollout | None:
    return getattr(skill, "rollout", None)


def describe_rollout(rollout: Rollout | None) -> dict[str, Any] | None:
    """The rollout's settings, as the API and the audit log show them."""
    if rollout is None:
        return None
    settings = {field: getattr(rollout, field) for field in ("percent", "agents", "users", "guard")}
    return {"version": rollout.version.number, **settings} | ({"ramp": rollout.ramp} if rollout.ramp else {})


class SetRollout(SkillWrite):
    """Start a rollout, or change the running one."""

    kind: Literal["set_rollout"] = "set_rollout"
    plan: RolloutPlan

    related = ("live", "shown", "rollout__version")

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        after = self.plan.model_dump(exclude={"override"})
        if not self.plan.ramp:
            del after["ramp"]
        return changed_fields({"rollout": describe_rollout(rollout_of(skills[self.skill]))}, {"rollout": after})

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        for write in writes:
            _set(batch.edit, batch.skills[write.skill], write.plan)


class EndRollout(SkillWrite):
    """Put everyone on the live version. Safe to repeat."""

    kind: Literal["end_rollout"] = "end_rollout"

    related = ("rollout__version",)

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        return changed_fields({"rollout": describe_rollout(rollout_of(skills[self.skill]))}, {})

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        for write in writes:
            skill = batch.skills[write.skill]
            if rollout := rollout_of(skill):
                _end(batch.edit, rollout)
                batch.edit.save(skill)


def set_rollout(actor: Actor, name: str, data: Mapping[str, Any], expected_revision: int | None = None) -> Skill:
    """`data` has the fields of `RolloutPlan`."""
    ChangeSet.of(SetRollout(skill=name, plan=RolloutPlan.parse(data)), expected_revision).apply(actor)
    return get_skill(actor, name)


def end_rollout(actor: Actor, name: str, expected_revision: int | None = None) -> Skill:
    ChangeSet.of(EndRollout(skill=name), expected_revision).apply(actor)
    return get_skill(actor, name)


def _set(edit: Change, skill: Skill, plan: RolloutPlan) -> None:
    if plan.ramp and not plan.guard:
        raise Invalid.about("guard", Text("An automatic ramp needs the guard."))
    require_unarchived(skill)
    version = version_numbered(skill, plan.version)
    if version == skill.live:
        raise Invalid.about("version", Text("Version {number} is already live.", number=plan.version))
    References().check_version(version)
    check_agents(plan.agents, "agents")
    rollout = rollout_of(skill)
    if rollout and rollout.version != version:
        _end(edit, rollout)
        rollout = None
    before = describe_rollout(rollout)
    if rollout is None:
        rollout = Rollout.objects.create(skill=skill, version=version, percent=plan.percent)
        Version.objects.filter(id=version.id).update(tried_at=rollout.started_at)
    if gate.blocks_widening(rollout) and (before is None or _widens(rollout, plan) or plan.override.strip()):
        rollout.overridden = gate.pass_gate(edit, skill, version, plan.override)
    _apply_plan(rollout, plan)
    edit.save(skill)
    edit.record("rollout.set", skill=skill.name, before=before, after=describe_rollout(rollout))


def _widens(rollout: Rollout, plan: RolloutPlan) -> bool:
    """Whether the plan could give the candidate to anyone who does not have it now."""
    new_pins = set(plan.agents) - set(rollout.agents) or set(plan.users) - set(rollout.users)
    return plan.percent > rollout.percent or bool(new_pins) or bool(plan.ramp and not rollout.ramp)


def _apply_plan(rollout: Rollout, plan: RolloutPlan) -> None:
    if rollout.percent != plan.percent:
        rollout.percent, rollout.percent_since = plan.percent, timezone.now()
    users = [storable(user) for user in plan.users]  # The audit record must show them as they are stored.
    rollout.agents, rollout.users, rollout.guard = plan.agents, users, plan.guard
    rollout.ramp = plan.ramp.model_dump() if plan.ramp else None
    # Save only these fields, since the guard may be writing the others at this moment.
    rollout.save(update_fields=["percent", "percent_since", "agents", "users", "guard", "ramp", "overridden"])


def _end(edit: Change, rollout: Rollout) -> None:
    edit.record("rollout.end", skill=rollout.skill.name, before=describe_rollout(rollout))
    rollout.delete()
