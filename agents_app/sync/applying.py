"""Carries out a plan in short transactions, so that a long import never holds up a switch or a rollback."""

from collections.abc import Callable
from contextlib import suppress

from agents_app.agents.registry import create_agent
from agents_app.models.imports import Origin
from agents_app.releases import publishing
from agents_app.releases.creating import NewSkill, add_skills
from agents_app.sync.identity import key_of
from agents_app.sync.items import Item, Plan
from agents_app.sync.planning import PlannedStore
from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import Scope, change
from skills_app.connections.editing import create_connection
from skills_app.core.errors import Conflict, Refusal
from skills_app.core.text import Text
from skills_app.files.found import reason_of
from skills_app.models import Skill
from skills_app.skills.editing import add_version
from skills_app.skills.references import References

BATCH = 100

Progress = Callable[[int, int], None]


def apply_plan(actor: Actor, plan: Plan, progress: Progress | None = None, *, offered: bool = False) -> None:
    """An import that is cut short has stored whole skills only, and running it again finishes it."""
    for settings in plan.connections:
        with suppress(Conflict):
            create_connection(actor, settings)
    for name in plan.agents:
        with suppress(Conflict):
            create_agent(actor, name, with_key=False)
    references = PlannedStore(plan)
    drafts = [item for item in plan.items if item.draft]
    report = progress or (lambda done, total: None)
    total = len(drafts) + sum(item.publish for item in plan.items)
    for start in range(0, len(drafts), BATCH):
        report(start, total)
        _store(actor, plan, drafts[start : start + BATCH], references, offered)
    _remember([item for item in plan.items if item.version and not item.draft], offered=False)
    to_publish = [item for item in plan.items if item.publish]
    for start in range(0, len(to_publish), BATCH):
        report(len(drafts) + start, total)
        _publish(actor, plan, to_publish[start : start + BATCH])
    report(total, total)


def _store(actor: Actor, plan: Plan, batch: list[Item], references: References, offered: bool) -> None:
    try:
        with change(actor, Scope.SKILLS) as edit:
            new = [item for item in batch if item.skill is None]
            for item, skill in zip(new, add_skills(edit, [*map(_new_skill, new)], references), strict=True):
                item.version = skill.current
            stored = _stored(batch)
            for item in batch:
                if item.skill and item.draft:
                    item.version = add_version(edit, _as_planned(item, stored), item.draft, references)
            _remember(batch, offered)
    except Refusal as refusal:
        # Someone changed the store since the plan was made. Only the skills that they touched are left out.
        for item in batch:
            item.version = None
            if len(batch) == 1:
                plan.skip(item, reason_of(refusal))
            else:
                _store(actor, plan, [item], references, offered)


def _publish(actor: Actor, plan: Plan, batch: list[Item]) -> None:
    """An ordinary release, so that a skill's gate holds for imports too."""
    with change(actor, Scope.SKILLS) as edit:
        stored = _stored(batch)
        for item in batch:
            assert item.version is not None
            try:
                if item.lacks_packages:
                    raise Conflict(Text("Its code needs a package that is not installed."))
                skill = _as_planned(item, stored, own_changes=1 if item.draft else 0)
                publishing.make_live(edit, skill, item.version)
            except Refusal as refusal:
                number, item.publish = item.version.number, False
                item.warn(Text("Version {number} was not published. {cause}", number=number, cause=refusal.message))
                plan.held_back.append(item.name)


def _stored(batch: list[Item]) -> dict[int, Skill]:
    return Skill.objects.select_related("live", "shown", "rollout").in_bulk([i.skill.id for i in batch if i.skill])


def _as_planned(item: Item, stored: dict[int, Skill], own_changes: int = 0) -> Skill:
    assert item.skill is not None
    skill = stored[item.skill.id]
    if skill.revision != item.skill.revision + own_changes:
        raise Conflict(Text("Someone changed {name} during the import. Import it again.", name=item.name))
    return skill


def _new_skill(item: Item) -> NewSkill:
    assert item.draft is not None
    return NewSkill(item.draft, item.found.allowlist or (), item.found.enabled is not False)


def _remember(items: list[Item], offered: bool) -> None:
    origins = [
        Origin(
            skill_id=item.version.skill_id,
            version=item.version,
            connection=key_of(item.found)[0],
            original=key_of(item.found)[1],
            digests=item.digests,
            offered=offered,
        )
        for item in items
        if item.version and not (item.repeats_last_import and item.origins[-1].version_id == item.version.id)
    ]
    Origin.objects.filter(offered=True, skill__in=[origin.skill_id for origin in origins]).update(offered=False)
    Origin.objects.bulk_create(origins, batch_size=1000)
