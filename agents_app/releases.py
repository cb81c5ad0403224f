"""Changing which version is served: publishing, rolling out and rolling back."""

from collections.abc import Mapping
from typing import Annotated, Any

from django.utils import timezone
from pydantic import BeforeValidator, Field

from agents_app.agents import check_agents
from agents_app.models import Rollout
from agents_app.rollouts.gate import pass_gate
from agents_app.rollouts.ramp import Ramp
from skills_app.changes import Change, change
from skills_app.core import formats
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.fields import Strict
from skills_app.core.jsontext import storable
from skills_app.core.text import Text
from skills_app.models import Skill, Version
from skills_app.services.skills import (
    Draft,
    References,
    add_version,
    broken_workflows,
    get_skill,
    get_version,
    skill_to_change,
)

ROLLBACK = "skill.rollback"
# Applications often keep ids as numbers, and the runtime reads those as text too.
UserId = Annotated[
    str, Field(min_length=1, max_length=256), BeforeValidator(lambda id: str(id) if type(id) is int else id)
]
Override = Annotated[str, Field(max_length=2000, description="An admin's reason for passing the evaluation gate.")]


class RolloutPlan(Strict):
    version: int
    percent: int = Field(ge=0, le=100)
    agents: list[str] = Field([], max_length=1000)
    users: list[UserId] = Field([], max_length=10_000)
    guard: bool = True
    ramp: Ramp | None = None
    override: Override = ""


def rollout_of(skill: Skill) -> Rollout | None:
    return getattr(skill, "rollout", None)


def describe_rollout(rollout: Rollout | None) -> dict[str, Any] | None:
    if rollout is None:
        return None
    settings = {field: getattr(rollout, field) for field in ("percent", "agents", "users", "guard")}
    return {"version": rollout.version.number, **settings} | ({"ramp": rollout.ramp} if rollout.ramp else {})


def warnings(version: Version) -> list[Text]:
    """What its author should know before a version is released."""
    broken = [
        Text("This would break the workflow {name}: {cause}", name=name, cause=cause)
        for name, causes in broken_workflows(version.definition).items()
        for cause in causes
    ]
    executor = version.definition.executor
    if executor.type == "http" and executor.method in ("PUT", "PATCH", "DELETE") and not version.definition.is_action:
        broken.append(Text("It sends {method} but is not an action, so it may be retried.", method=executor.method))
    return [*broken, *formats.losses(version.definition)]


def publish(actor: str, name: str, number: int, expected_revision: int | None = None, override: str = "") -> Skill:
    with change(actor) as edit:
        skill = _releasable(name, expected_revision)
        make_live(edit, skill, get_version(skill, number), "skill.publish", override)
    return get_skill(name)


def roll_back(
    actor: str, name: str, number: int, only: str | None = None, expected_revision: int | None = None
) -> Skill:
    """Serve an earlier version again or, with `only="description"`, its description on today's definition."""
    if only not in (None, "description"):
        raise Invalid.about("only", Text("Expected {expected}.", expected="'description'"))
    with change(actor) as edit:
        skill = _releasable(name, expected_revision)
        version = get_version(skill, number)
        if skill.live is None or number > skill.live.number:
            raise Invalid.about("version", Text("Roll back to a version before the live one, or publish this one."))
        if only and version.definition.description == skill.live.definition.description:
            version = skill.live
        elif only:
            definition = skill.live.definition.authored() | {"description": version.definition.description}
            version = add_version(edit, skill, Draft(References().parse(definition), note=f"↩ v{number}"))
        make_live(edit, skill, version, ROLLBACK)
    return get_skill(name)


def set_rollout(actor: str, name: str, data: Mapping[str, Any], expected_revision: int | None = None) -> Skill:
    """Start a rollout, or change the running one. `data` has the fields of `RolloutPlan`."""
    plan = RolloutPlan.parse(data)
    if plan.ramp and not plan.guard:
        raise Invalid.about("guard", Text("An automatic ramp needs the guard."))
    with change(actor) as edit:
        skill = _releasable(name, expected_revision)
        version = get_version(skill, plan.version)
        if version == skill.live:
            raise Invalid.about("version", Text("Version {number} is already live.", number=plan.version))
        References().check_version(version)
        check_agents(plan.agents, "agents")
        rollout = rollout_of(skill)
        before = describe_rollout(rollout)
        is_new = rollout is None or rollout.version != version
        if rollout is None or is_new:
            Rollout.objects.filter(skill=skill).delete()
            rollout = Rollout.objects.create(skill=skill, version=version, percent=plan.percent)
        if is_new or (_widens(rollout, plan) and not rollout.overridden):
            rollout.overridden = pass_gate(edit, skill, version, plan.override)
        _follow(rollout, plan)
        edit.save(skill)
        edit.record("rollout.set", skill=name, before=before, after=describe_rollout(rollout))
    return get_skill(name)


def _widens(rollout: Rollout, plan: RolloutPlan) -> bool:
    pins = set(plan.agents) - set(rollout.agents) or set(plan.users) - set(rollout.users)
    return plan.percent > rollout.percent or bool(pins) or bool(plan.ramp and not rollout.ramp)


def _follow(rollout: Rollout, plan: RolloutPlan) -> None:
    if rollout.percent != plan.percent:
        rollout.percent, rollout.percent_since = plan.percent, timezone.now()
    rollout.agents, rollout.users, rollout.guard = plan.agents, [*map(storable, plan.users)], plan.guard
    rollout.ramp = plan.ramp.model_dump() if plan.ramp else None
    # The guard writes the other fields, at any moment.
    rollout.save(update_fields=["percent", "percent_since", "agents", "users", "guard", "ramp", "overridden"])


def end_rollout(actor: str, name: str, expected_revision: int | None = None) -> Skill:
    """Put everyone on the live version. Safe to repeat."""
    with change(actor) as edit:
        skill = skill_to_change(name, expected_revision)
        if rollout := rollout_of(skill):
            edit.record("rollout.end", skill=name, before=describe_rollout(rollout))
            rollout.delete()
            edit.save(skill)
    return get_skill(name)


def make_live(edit: Change, skill: Skill, version: Version, action: str, override: str = "") -> None:
    """Serve this version to everyone, ending any rollout."""
    rollout = describe_rollout(rollout_of(skill))
    if version == skill.live and rollout is None:
        return
    References().check_version(version)
    if action != ROLLBACK:
        pass_gate(edit, skill, version, override)
    before = {"live_version": skill.live.number if skill.live else None, "rollout": rollout}
    Rollout.objects.filter(skill=skill).delete()
    skill.live = skill.shown = version
    edit.save(skill)
    edit.record(action, skill=skill.name, before=before, after={"live_version": version.number, "rollout": None})


def _releasable(name: str, expected_revision: int | None) -> Skill:
    skill = skill_to_change(name, expected_revision)
    if skill.archived:
        raise Conflict(Text("{name} is archived.", name=name), Text("Restore it first."))
    return skill
