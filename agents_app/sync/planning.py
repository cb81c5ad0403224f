"""Works out what an import would do, without changing anything."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from agents_app.models import Agent
from agents_app.releases.rollouts import rollout_of
from agents_app.sync import merging, revising
from agents_app.sync.identity import identify
from agents_app.sync.items import Item, Names, Options, Plan
from agents_app.sync.proposals import Proposer, check_python, digests_of, files_of, steps_first
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Conflict, Invalid, Refusal
from skills_app.core.text import Text
from skills_app.core.values.names import is_agent_entry, require_valid_name
from skills_app.files.found import Note, Reading, reason_of
from skills_app.models import Connection, Skill
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft
from skills_app.skills.references import References
from skills_app.skills.version_writes import CODE_REFUSED


def make_plan(actor: Actor, reading: Reading, options: Options, connections: Sequence[dict[str, Any]] = ()) -> Plan:
    """`connections` will be created first, so the skills may use them."""
    team = policy.team_for_new(actor, Thing.IMPORT, options.team)
    unpicked = set(options.unpicked)
    items = identify(reading, team)
    reading.warnings += _unmatched([*(options.only or ()), *options.queries], items)
    items = [item for item in items if item.name not in unpicked]
    if options.only is not None:
        picked = Names(options.only)
        items = [item for item in items if item.name in picked]
    plan = Plan(reading, [], team, connections=list(connections))
    planner = _Planner(actor, options)
    others = set(Skill.objects.exclude(team=team).values_list("name", flat=True))
    for item in steps_first(items):
        with reading.skipping(item.found.source):
            if item.name in others:
                raise Conflict(Text("The name {name} is taken by another team's skill.", name=item.name))
            planner.decide(item)
            plan.items.append(item)
    _plan_connections(actor, plan)
    while _skip_what_lacks_something(plan):
        pass
    named = {name for item in plan.items if item.skill is None for name in item.found.allowlist or ()}
    plan.agents = sorted(set(filter(is_agent_entry, named)) - set(Agent.objects.values_list("name", flat=True)))
    return plan


def _unmatched(wanted: list[str], items: list[Item]) -> list[Note]:
    """A warning for each name or pattern that picks nothing, as a typo does, or the old name of a renamed tool."""
    names = {item.name for item in items}
    reason = Text("No skill of this import matches. Use the names that a dry run lists.")
    unknown = {written: Names([written]) for written in wanted if written not in names}
    return [Note(written, reason) for written, picked in unknown.items() if not any(name in picked for name in names)]


class PlannedStore(References):
    """The store as it will be once the plan has run."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(item.draft.definition for item in plan.items if item.draft)
        self._connections.update({(plan.team, new["name"]): new.get("kind", "http") for new in plan.connections})


def may_be_query(definition: Definition) -> bool:
    """Whether this action may really be a query: many POSTs only read, and many MCP tools do not say that they do."""
    executor = definition.executor
    return definition.is_action and (executor.type == "mcp" or (executor.type == "http" and executor.method == "POST"))


class _Planner:
    def __init__(self, actor: Actor, options: Options) -> None:
        self._actor = actor
        self._options = options
        self._queries = Names(options.queries)
        self._proposer = Proposer(options.connection)

    def decide(self, item: Item) -> None:
        derived = self._proposer.complete(item)
        files = self._files(item)
        item.digests = digests_of(item, files)
        if item.skill is None:
            _check_agent_names(item)
            item.proposal = item.draft = self._draft(item, derived | item.found.fields, files)
        else:
            self._revise(item, derived, files)
        previewed = self._options.previewed
        if previewed is not None and (item.draft or item.publish) and previewed.get(item.name) != item.serving:
            message = Text(
                "{name} changed here after the preview, so it was left as it is. Import the file again to compare.",
                name=item.name,
            )
            raise Conflict(message)
        if item.draft:
            self._proposer.expect(item, item.draft.definition)

    def _revise(self, item: Item, derived: dict[str, Any], files: Files | None) -> None:
        skill = item.skill
        assert skill is not None
        if skill.archived:
            raise Conflict(Text("{name} is archived. Restore it to import it again.", name=item.name))
        revising.warn_of_ignored_config(item, skill)
        if item.repeats_last_import and not self._newly_a_query(item) and self._needs_no_change(item, skill):
            return
        draft, combined = self._first_valid(item, merging.combinations(item, skill, derived), files)
        item.file_values = combined.file_values
        revising.settle(item, skill, draft, combined.replaced)
        item.publish = self._options.publish and not (item.version and item.version.id == skill.live_id)
        if item.publish and (rollout := rollout_of(skill)):
            item.warn(Text("Publishing it ends the rollout of v{number}.", number=rollout.version.number))

    def _first_valid(
        self, item: Item, combinations: list[merging.Combined], files: Files | None
    ) -> tuple[Draft, merging.Combined]:
        *preferred, last = combinations
        for combined in preferred:
            with suppress(Invalid):
                return self._draft(item, combined.fields, files), combined
        return self._draft(item, last.fields, files), last

    def _needs_no_change(self, item: Item, skill: Skill) -> bool:
        """For a file that has not changed since the last import: whether there is nothing to do."""
        last = item.origins[-1]
        if last.version_id == skill.live_id:
            return True
        rollout = rollout_of(skill)
        if not self._options.publish:
            return rollout is not None or not revising.was_passed_over(skill, last)
        if rollout:
            item.warn(
                Text("The file has not changed, so the rollout of v{number} goes on.", number=rollout.version.number)
            )
            return True
        if withdrawn := revising.was_withdrawn(skill, last.version):
            item.warn(Text("This file's version was rolled back or replaced here, so it is not published again."))
        return withdrawn

    def _newly_a_query(self, item: Item) -> bool:
        return item.name in self._queries and may_be_query(item.origins[-1].version.definition)

    def _files(self, item: Item) -> Files | None:
        files = files_of(item)
        if files and files.is_code:
            if not policy.may(self._actor, Verb.ADD_CODE, item.skill or Thing.SKILL):
                raise Invalid(CODE_REFUSED)
            check_python(item)
        return files

    def _draft(self, item: Item, fields: dict[str, Any], files: Files | None) -> Draft:
        definition = self._proposer.definition(item, fields)
        if item.name in self._queries and may_be_query(definition):
            definition = self._proposer.definition(item, fields | {"kind": "query"})
        return Draft(definition, item.found.label, item.found.source[:2000], files)


def _check_agent_names(item: Item) -> None:
    for name in filter(is_agent_entry, item.found.allowlist or ()):
        require_valid_name(name, f"allowlist: {name}")


def _plan_connections(actor: Actor, plan: Plan) -> None:
    """Plan to create the missing connections that config.yaml describes. It never holds their secrets."""
    needed = {name for item in plan.items if item.draft for name in item.draft.definition.connections}
    for name in sorted(needed & plan.reading.connections.keys() - {*Connection.objects.values_list("name", flat=True)}):
        with _as_warning(plan, f"connections: {name}"):
            if not policy.may(actor, Verb.CHANGE, Thing.CONNECTION, plan.team):
                raise Invalid(Text("Only an owner or an admin can create the connection {name}.", name=name))
            settings = plan.reading.connections[name] | {"name": name}
            url = UnsealedConnection.parse(settings).url
            plan.connections.append(settings)
            reason = Text("The connection {name} to {url} is new and has no secrets. Add them.", name=name, url=url)
            plan.reading.warnings.append(Note(f"connections: {name}", reason))


@contextmanager
def _as_warning(plan: Plan, source: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        plan.reading.warnings.append(Note(source, reason_of(refusal)))


def _skip_what_lacks_something(plan: Plan) -> bool:
    """Skip the skills that need a missing connection or skill. Returns True if any were, as others may need those."""
    references, sound = PlannedStore(plan), []
    for item in plan.items:
        with plan.reading.skipping(item.found.source):
            if draft := item.draft:
                kept_code = draft.files is None and item.skill is not None and item.skill.current.executor == "python"
                references.check(draft.definition, kept_code or bool(draft.files and draft.files.is_code), plan.team)
            sound.append(item)
    skipped, plan.items = len(sound) < len(plan.items), sound
    return skipped
