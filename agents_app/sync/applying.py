"""Carries out a plan in short transactions, so that a long import never holds up a switch or a rollback."""

from collections.abc import Callable
from contextlib import nullcontext, suppress

from agents_app.agents.registry import CreateAgent
from agents_app.models.imports import Origin
from agents_app.releases.creating import CreateSkill
from agents_app.releases.publishing import Publish
from agents_app.review.requests import submit
from agents_app.review.selectors import reviewed_teams
from agents_app.sync.identity import key_of
from agents_app.sync.items import Item, Plan
from agents_app.sync.origin_write import NoteOrigin
from agents_app.sync.planning import PlannedStore
from skills_app.accounts.actor import Actor
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.review import NeedsReview
from skills_app.changes.transaction import Scope, Stale, change
from skills_app.changes.writes import Revision, Write
from skills_app.connections.editing import ChangeConnection, CreateConnection
from skills_app.core.errors import Conflict, Refusal
from skills_app.core.text import Text
from skills_app.files.found import reason_of
from skills_app.models import Version
from skills_app.skills.references import References
from skills_app.skills.version_writes import AddVersion

SKILLS_PER_TRANSACTION = 100

Progress = Callable[[int, int], None]


def apply_plan(actor: Actor, plan: Plan, progress: Progress | None = None, *, offered: bool = False) -> None:
    """If an import is cut short, it has stored only whole skills, and running it again finishes it.

    `offered` marks the new versions as changes that the upstream check found.
    """
    report = progress or (lambda done, total: None)
    drafts = [item for item in plan.items if item.draft]
    total = len(drafts) + sum(item.publish for item in plan.items)
    reviewed = plan.team in reviewed_teams(actor)
    if reviewed:  # Only the new versions of stored skills go ahead. They reach nobody, and can then be evaluated.
        drafts = [item for item in drafts if item.skill]
    else:
        for write in _connections_and_agents(plan):
            with suppress(Conflict) if write.creates else nullcontext():
                ChangeSet.of(write).apply(actor)
    references = PlannedStore(plan)
    for start in range(0, len(drafts), SKILLS_PER_TRANSACTION):
        report(start, total)
        _store(actor, plan, drafts[start : start + SKILLS_PER_TRANSACTION], references, offered)
    _save_origins([item for item in plan.items if item.version and not item.draft], offered=False)
    to_publish = [item for item in plan.items if item.publish]
    if reviewed:
        _submit_the_rest(actor, plan, to_publish)
    else:
        for start in range(0, len(to_publish), SKILLS_PER_TRANSACTION):
            report(len(drafts) + start, total)
            _publish(actor, plan, to_publish[start : start + SKILLS_PER_TRANSACTION])
    report(total, total)


def _connections_and_agents(plan: Plan) -> list[Write]:
    """The connections and agents that the skills need."""
    return [
        *(ChangeConnection(name=name, changes=changes) for name, changes in plan.connection_changes.items()),
        *(CreateConnection(name=each["name"], settings=each, team=plan.team) for each in plan.connections),
        *(CreateAgent(name=name, team=plan.team) for name in plan.agents),
    ]


def _submit_the_rest(actor: Actor, plan: Plan, to_publish: list[Item]) -> None:
    """In a team with review, make the remaining writes as one change set, so that they need only one change request."""
    new = [item for item in plan.items if item.draft and not item.skill]
    creating = [*(_write_of(item, plan.team) for item in new), *map(NoteOrigin.of, new)]
    publishing, refusals = _publishing(to_publish)
    rest = ChangeSet(writes=[*creating, *publishing.writes], expected=publishing.expected)
    waiting: set[str] = set()
    try:
        with change(actor) as edit:
            ChangeSet(writes=_connections_and_agents(plan)).apply_in(edit)
            refusals |= rest.apply_where_possible(edit, PlannedStore(plan))
    except NeedsReview as needed:
        plan.change_request = submit(actor, needed).id
        plan.waiting = list(dict.fromkeys(write.subject for write in needed.writes))
        plan.agents, plan.connections = [], []
        waiting = {write.key for write in needed.writes}
    _note_unpublished(plan, to_publish, refusals)
    for item in new:
        if refusal := refusals.get(item.name):
            plan.skip(item, reason_of(refusal))
    # The report must call nothing created or published that is only waiting.
    plan.items = [item for item in plan.items if item.skill or item.name not in waiting]
    for item in plan.items:
        item.publish &= item.name not in waiting


def _store(actor: Actor, plan: Plan, items: list[Item], references: References, offered: bool) -> None:
    """A skill is refused here only if someone changed the store after the plan was made."""
    new_first = sorted(items, key=lambda item: item.skill is not None)  # New skills that are adjacent share queries.
    expected: dict[str, Revision] = {item.name: item.skill.revision for item in items if item.skill}
    change_set = ChangeSet(writes=[_write_of(item, plan.team) for item in new_first], expected=expected)
    with change(actor, Scope.SKILLS) as edit:
        refusals = change_set.apply_where_possible(edit, references)
        stored = _newest_versions([item.name for item in items if item.name not in refusals])
        for item in items:
            item.version = stored.get(item.name)
        _save_origins(items, offered)
    for item in items:
        if refusal := refusals.get(item.name):
            plan.skip(item, reason_of(_in_import_words(item, refusal)))


def _write_of(item: Item, team: str) -> Write:
    assert item.draft is not None
    if item.skill:
        return AddVersion.of(item.draft)
    return CreateSkill.of(
        item.draft, allowlist=item.found.allowlist or [], enabled=item.found.enabled is not False, team=team
    )


def _newest_versions(names: list[str]) -> dict[str, Version]:
    versions = Version.objects.filter(skill__name__in=names).select_related("skill").only("number", "skill__name")
    return {version.skill.name: version for version in versions.order_by("skill_id", "-number").distinct("skill_id")}


def _publish(actor: Actor, plan: Plan, items: list[Item]) -> None:
    publishing, refusals = _publishing(items)
    with change(actor, Scope.SKILLS) as edit:
        refusals |= publishing.apply_where_possible(edit)
    _note_unpublished(plan, items, refusals)


def _publishing(items: list[Item]) -> tuple[ChangeSet, dict[str, Refusal]]:
    """The writes that publish these, and why any of them has none."""
    writes: list[Write] = []
    expected: dict[str, Revision] = {}
    refusals: dict[str, Refusal] = {}
    for item in items:
        assert item.skill is not None and item.version is not None
        if item.lacks_packages:
            refusals[item.name] = Conflict(Text("Its code needs a package that is not installed."))
        else:
            writes.append(Publish(skill=item.name, version=item.version.number))
            expected[item.name] = item.skill.revision + bool(item.draft)  # Storing the draft raised it by one.
    return ChangeSet(writes=writes, expected=expected), refusals


def _note_unpublished(plan: Plan, items: list[Item], refusals: dict[str, Refusal]) -> None:
    for item in items:
        if item.version and (refusal := refusals.get(item.name)):
            cause = _in_import_words(item, refusal).message
            item.warn(Text("Version {number} was not published. {cause}", number=item.version.number, cause=cause))
            item.publish = False
            plan.held_back.append(item.name)


def _in_import_words(item: Item, refusal: Refusal) -> Refusal:
    """The usual message for a stale revision says that nothing was saved, which is untrue of an import."""
    if isinstance(refusal, Stale):
        return Conflict(Text("Someone changed {name} during the import. Import it again.", name=item.name))
    return refusal


def _save_origins(items: list[Item], offered: bool) -> None:
    origins = [
        Origin(
            skill_id=item.version.skill_id,
            version=item.version,
            connection=key_of(item.found)[0],
            original=key_of(item.found)[1],
            digests=item.digests,
            file_values=item.file_values,
            offered=offered,
        )
        for item in items
        if item.version and not (item.repeats_last_import and item.origins[-1].version_id == item.version.id)
    ]
    Origin.objects.filter(offered=True, skill__in=[origin.skill_id for origin in origins]).update(offered=False)
    Origin.objects.bulk_create(origins, batch_size=1000)
