"""Skills and their versions: finding them, and checking a definition against the rest of the store."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import Field

from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import Change, Scope, change
from skills_app.core.definition.checks import NAME
from skills_app.core.definition.fields import Definition, parse_definition
from skills_app.core.definition.workflows import workflow_faults
from skills_app.core.errors import Conflict, Invalid, NotFound
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Bundle, Connection, Skill, Version
from skills_app.skills import bundles
from skills_app.skills.bundles import Files

_CONNECTION_KIND = {"http": "http", "mcp": "mcp", "prompt": "openai"}


class Remarks(Strict):
    label: str = Field("", max_length=100)
    note: str = Field("", max_length=2000)


@dataclass(frozen=True)
class Draft:
    """A version that is not stored yet."""

    definition: Definition
    label: str = ""
    note: str = ""
    files: Files | Bundle | None = None
    """None keeps the files of the skill's current version."""

    def __post_init__(self) -> None:
        Remarks.parse({"label": self.label, "note": self.note})

    def version(self, skill: Skill, number: int, author: str, inherited: Bundle | None = None) -> Version:
        definition = self.definition
        bundle = bundles.store(self.files) if isinstance(self.files, Files) else self.files or inherited
        version = Version(
            skill=skill,
            number=number,
            label=storable(self.label),
            note=storable(self.note),
            author=author,
            data=definition.data(),
            bundle=bundle,
            title=storable(definition.title),
            description=storable(definition.description),
            kind=definition.kind,
            executor=definition.executor.type,
            group=storable(definition.group or ""),
            core=definition.core,
            tags=[storable(tag) for tag in definition.tags],
            connections=definition.connections,
            steps=[step.skill for step in definition.steps],
        )
        version.definition = definition
        return version


class References:
    """Checks what definitions name. One instance reads each name once, so it serves a whole import."""

    def __init__(self, arriving: Iterable[Definition] = ()) -> None:
        """`arriving` are definitions that count as live, though they are not stored or published yet."""
        self._skills: dict[str, Definition | None] = {definition.name: definition for definition in arriving}

    @cached_property
    def _connections(self) -> dict[str, str]:
        return dict(Connection.objects.values_list("name", "kind"))

    def skill(self, name: str) -> Definition | None:
        if name not in self._skills and NAME.fullmatch(name):
            found = Skill.objects.select_related("shown").filter(name=name, archived=False).first()
            self._skills[name] = found.current.definition if found else None
        return self._skills.get(name)

    def parse(self, data: Any) -> Definition:
        """Like `parse_definition`, with the one default that needs the store: a workflow's kind."""
        definition = parse_definition(data)
        steps = (self.skill(step.skill) for step in definition.steps)
        if not data.get("kind") and any(step and step.is_action for step in steps):
            return parse_definition(data | {"kind": "action"})
        return definition

    def check(self, definition: Definition, has_code: bool = False) -> None:
        faults = workflow_faults(definition, self.skill) if definition.steps else {}
        runs = definition.executor.type
        for name in definition.connections:
            if (kind := self._connections.get(name)) is None:
                faults["executor.connection"] = [Text("No connection is called {name}.", name=name)]
            elif kind != (needed := _CONNECTION_KIND.get(runs, kind)):
                faults["executor.connection"] = [Text("This executor needs a connection of kind {kind}.", kind=needed)]
        if missing := [name for name in definition.requires if not self.skill(name)]:
            faults["requires"] = [Text("No skill is called {name}.", name=name) for name in missing]
        if runs == "python" and not has_code:
            faults["executor"] = [Text("Python code enters only through agent-skills import on the server.")]
        if faults:
            raise Invalid.by_field(faults)

    def check_version(self, version: Version) -> None:
        self.check(version.definition, has_code=bool(version.bundle and version.bundle.is_code))


def get_skill(name: str) -> Skill:
    skill = Skill.objects.select_related("live", "shown").filter(name=storable(name)).first()
    if skill is None:
        raise NotFound(Text("No skill is called {name}.", name=name))
    return skill


def get_version(skill: Skill, number: int) -> Version:
    version = skill.versions.filter(number=number).first()
    if version is None:
        message = Text("{name} has no version {number}.", name=skill.name, number=number)
        raise NotFound.about("version", message)
    return version


def skill_to_change(name: str, expected_revision: int | None = None) -> Skill:
    """The skill, inside a `change`, unless someone changed it since the caller looked."""
    skill = get_skill(name)
    if expected_revision is not None and expected_revision != skill.revision:
        raise Conflict(
            Text("Someone else changed {name} in the meantime. Nothing was saved.", name=name),
            code="STALE_REVISION",
        )
    return skill


def create_version(
    actor: Actor,
    name: str,
    changes: Mapping[str, Any],
    *,
    label: str = "",
    note: str = "",
    base: int | None = None,
    expected_revision: int | None = None,
) -> Version:
    """A new version, not yet served: the live one, or `base`, with these fields replaced. Null restores a default."""
    with change(actor, Scope.SKILLS) as edit:
        skill = skill_to_change(name, expected_revision)
        references = References()
        original = skill.current if base is None else get_version(skill, base)
        if changes.keys() >= original.data.keys():
            # A definition that was read and sent back repeats the defaults, which must still follow its executor.
            changes = {field: value for field, value in changes.items() if value != original.data.get(field, ...)}
        definition = references.parse(original.definition.authored() | dict(changes))
        return add_version(edit, skill, Draft(definition, label, note, original.bundle), references)


def add_version(edit: Change, skill: Skill, draft: Draft, references: References | None = None) -> Version:
    if draft.definition.name != skill.name:
        raise Invalid.about("name", Text("A skill's name never changes. Clone the skill instead."))
    version = draft.version(skill, skill.versions.count() + 1, edit.actor.name, skill.current.bundle)
    (references or References()).check_version(version)
    store_version(edit, skill, version)
    return version


def store_version(edit: Change, skill: Skill, version: Version) -> None:
    base = skill.current
    version.save()
    if skill.live is None:
        skill.shown = version
    edit.save(skill)
    changed = [field for field, value in version.data.items() if base.data.get(field) != value]
    edit.record(
        "version.create",
        skill=skill.name,
        before={"version": base.number} | {field: base.data.get(field) for field in changed},
        after={"version": version.number} | {field: version.data[field] for field in changed},
    )


def broken_workflows(definition: Definition) -> dict[str, list[Text]]:
    """The workflows that releasing this definition would break, and how."""
    references = References([definition])
    users = Skill.objects.select_related("shown").filter(archived=False, shown__steps__contains=[definition.name])
    broken = {}
    for workflow in (skill.current.definition for skill in users):
        faults = [text for texts in workflow_faults(workflow, references.skill).values() for text in texts]
        if definition.is_action and not workflow.is_action:
            faults.append(Text("It is marked as a query, and this step is an action."))
        if faults:
            broken[workflow.name] = faults
    return broken
