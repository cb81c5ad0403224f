"""Changing which version is served: publishing, rolling out and rolling back."""

from collections.abc import Mapping
from typing import Annotated, Any

from django.utils import timezone
from pydantic import BeforeValidator, Field

from agents_app.agents.registry import check_agents
from agents_app.models import Rollout
from agents_app.models.imports import Origin
from agents_app.releases import gate
from agents_app.releases.ramp import Ramp
from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import Change, Scope, change
from skills_app.core import formats
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill, Version
from skills_app.skills.drafts import Draft
from skills_app.skills.editing import add_version, skill_to_change, store_version
from skills_app.skills.references import References, broken_workflows
from skills_app.skills.selectors import get_skill, get_version

PUBLISH, ROLLBACK = "skill.publish", "skill.rollback"
# Applications often keep ids as numbers, and the runtime reads those as text too.
UserId = Annotated[
    str, Field(min_length=1, max_length=256), BeforeValidator(lambda id: str(id) if type(id) is int else id)
]
Override = Annotated[str, Field(max_length=2000, description="An admin's reason for passing the evaluation gate.")]


class Publication(Strict):
    version: int
    override: Override = ""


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


def publish(actor: Actor, name: str, number: int, expected_revision: int | None = None, override: str = "") -> Skill:
    with change(actor, Scope.SKILLS) as edit:
        skill = _releasable(edit, name, expected_revision)
        make_live(edit, skill, get_version(actor, skill, number), override)
    return get_skill(actor, name)


def roll_back(
    actor: Actor,
    name: str,
    number: int,
    only: str | None = None,
    expected_revision: int | None = None,
    override: str = "",
) -> Skill:
    """Serve an earlier version or, with `only="description"`, its description on today's definition.

    If that version was never live, this is a publish like any other.
    """
    if only not in (None, "description"):
        raise Invalid.about("only", Text("Expected {expected}.", expected="'description'"))
    with change(actor, Scope.SKILLS) as edit:
        skill = _releasable(edit, name, expected_revision)
        version = get_version(actor, skill, number)
        if skill.live is None or number > skill.live.number:
            raise Invalid.about("version", Text("Roll back to a version before the live one, or publish this one."))
        description = version.definition.description
        if not only:
            make_live(edit, skill, version, override)
        elif description == skill.live.definition.description:
            make_live(edit, skill, skill.live)
        else:
            amend(edit, skill, {"description": description}, f"↩ v{number}", override=override, taken_from=version)
    return get_skill(actor, name)


def set_rollout(actor: Actor, name: str, data: Mapping[str, Any], expected_revision: int | None = None) -> Skill:
    """Start a rollout, or change the running one. `data` has the fields of `RolloutPlan`."""
    plan = RolloutPlan.parse(data)
    if plan.ramp and not plan.guard:
        raise Invalid.about("guard", Text("An automatic ramp needs the guard."))
    with change(actor, Scope.SKILLS) as edit:
        skill = _releasable(edit, name, expected_revision)
        version = get_version(actor, skill, plan.version)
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
        if gate.holds(rollout) and (before is None or _widens(rollout, plan) or plan.override.strip()):
            rollout.overridden = gate.pass_gate(edit, skill, version, plan.override)
        _follow(rollout, plan)
        edit.save(skill)
        edit.record("rollout.set", skill=name, before=before, after=describe_rollout(rollout))
    return get_skill(actor, name)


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


def end_rollout(actor: Actor, name: str, expected_revision: int | None = None) -> Skill:
    """Put everyone on the live version. Safe to repeat."""
    with change(actor, Scope.SKILLS) as edit:
        skill = skill_to_change(edit, name, expected_revision)
        if rollout := rollout_of(skill):
            _end(edit, rollout)
            edit.save(skill)
    return get_skill(actor, name)


def _end(edit: Change, rollout: Rollout) -> None:
    edit.record("rollout.end", skill=rollout.skill.name, before=describe_rollout(rollout))
    rollout.delete()


def make_live(
    edit: Change, skill: Skill, version: Version, override: str = "", taken_from: Version | None = None
) -> None:
    """Serve this version to everyone, ending any rollout.

    `taken_from` is the version that all its changes were copied from. If that was live before, this is a rollback.
    """
    rollout = describe_rollout(rollout_of(skill))
    if version == skill.live and rollout is None:
        return
    References().check_version(version)
    is_rollback = version == skill.live or gate.is_rollback(skill, taken_from or version)
    if not is_rollback:
        gate.pass_gate(edit, skill, version, override)
    before = {"live_version": skill.live.number if skill.live else None, "rollout": rollout}
    Rollout.objects.filter(skill=skill).delete()
    if skill.live and skill.live != version:
        Version.objects.filter(id=skill.live.id).update(retired_at=timezone.now())
    skill.live = skill.shown = version
    edit.save(skill)
    after = {"live_version": version.number, "rollout": None}
    edit.record(ROLLBACK if is_rollback else PUBLISH, skill=skill.name, before=before, after=after)


def amend(
    edit: Change,
    skill: Skill,
    changes: Mapping[str, Any],
    note: str,
    *,
    label: str = "",
    override: str = "",
    taken_from: Version | None = None,
) -> None:
    """Publish the live definition with these fields replaced. What waited for review waits on, with the same change."""
    live, references = skill.current, References()
    offered = skill.versions.filter(id__in=Origin.objects.offers().filter(skill=skill).values("version"))
    waiting = list((skill.drafts() | offered).order_by("number"))
    definition = references.parse(live.definition.authored() | dict(changes))
    version = add_version(edit, skill, Draft(definition, label, note), references)
    if skill.live is None:
        return
    try:
        make_live(edit, skill, version, override, taken_from)
    except gate.Closed:
        # The refusal also undoes the new version, so there would be nothing to evaluate.
        raise gate.Closed(
            Text("{name} requires an evaluation, so this change cannot go live at once.", name=skill.name),
            Text("Make it in the editor, evaluate the new version, then publish that."),
        ) from None
    for old in waiting:
        untouched = {field: value for field, value in changes.items() if old.data.get(field) == live.data.get(field)}
        draft = Draft(Definition.model_validate(old.data | untouched), old.label, old.note)
        copy = draft.version(skill, skill.versions.count() + 1, old.author, old.bundle)
        store_version(edit, skill, copy)
        Origin.objects.filter(skill=skill, version=old).update(version=copy)


def _releasable(edit: Change, name: str, expected_revision: int | None) -> Skill:
    skill = skill_to_change(edit, name, expected_revision)
    if skill.archived:
        raise Conflict(Text("{name} is archived.", name=name), Text("Restore it first."))
    return skill
