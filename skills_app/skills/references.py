"""Checks that the connections and skills which a definition names exist in its team, and suit it."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

from skills_app.core.definition.checks import NAME
from skills_app.core.definition.fields import Definition, parse_definition
from skills_app.core.definition.workflows import workflow_faults
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models import Connection, Skill, Version

_CONNECTION_KIND = {"http": "http", "mcp": "mcp", "prompt": "openai"}


class References:
    """It reads each skill and connection only once, so use one instance for all the definitions of an import."""

    def __init__(self, arriving: Iterable[Definition] = ()) -> None:
        """`arriving` are definitions that count as live, though they are not stored or published yet."""
        self._skills: dict[str, Definition | None] = {definition.name: definition for definition in arriving}
        self._teams: dict[str, str] = {}  # The team of each skill that was read from the store.

    @cached_property
    def _connections(self) -> dict[tuple[str, str], str]:
        """Each connection's kind, by its team and name."""
        return {(team, name): kind for team, name, kind in Connection.objects.values_list("team", "name", "kind")}

    def skill(self, name: str) -> Definition | None:
        if name not in self._skills and NAME.fullmatch(name):
            found = Skill.objects.select_related("shown").filter(name=name, archived=False).first()
            self._skills[name] = found.current.definition if found else None
            if found:
                self._teams[name] = found.team_id
        return self._skills.get(name)

    def skill_of(self, team: str, name: str) -> Definition | None:
        """Like `skill`, but another team's counts as absent."""
        definition = self.skill(name)
        return definition if self._teams.get(name, team) == team else None

    def place(self, name: str, team: str) -> None:
        """Say which team an arriving skill is in."""
        self._teams[name] = team

    def parse(self, data: Any) -> Definition:
        """Like `parse_definition`. It also makes a workflow an action by default if any of its steps is one."""
        definition = parse_definition(data)
        steps = (self.skill(step.skill) for step in definition.steps)
        if not data.get("kind") and any(step and step.is_action for step in steps):
            return parse_definition(data | {"kind": "action"})
        return definition

    def check(self, definition: Definition, has_code: bool = False, team: str = DEFAULT_TEAM) -> None:
        faults = workflow_faults(definition, partial(self.skill_of, team)) if definition.steps else {}
        runs = definition.executor.type
        for name in definition.connections:
            if (kind := self._connections.get((team, name))) is None:
                faults["executor.connection"] = [Text("No connection is called {name}.", name=name)]
            elif kind != (needed := _CONNECTION_KIND.get(runs, kind)):
                faults["executor.connection"] = [Text("This executor needs a connection of kind {kind}.", kind=needed)]
        if missing := [name for name in definition.requires if not self.skill_of(team, name)]:
            faults["requires"] = [Text("No skill is called {name}.", name=name) for name in missing]
        if runs == "python" and not has_code:
            faults["executor"] = [Text("Python code enters only through agent-skills import on the server.")]
        if faults:
            raise Invalid.by_field(faults)

    def check_version(self, version: Version) -> None:
        self.check(version.definition, bool(version.bundle and version.bundle.is_code), version.skill.team_id)


def workflows_last(versions: Collection[Version]) -> Iterator[list[Version]]:
    """Groups in which to check and write these: the plain ones together, and then each workflow by itself.

    A workflow is checked against its steps, so they must have been written by then.
    """
    if plain := [version for version in versions if not version.steps]:
        yield plain
    yield from ([version] for version in versions if version.steps)


def broken_workflows(definition: Definition, team: str) -> dict[str, list[Text]]:
    """The team's workflows that releasing this definition would break, and how."""
    references = References([definition])
    users = Skill.objects.select_related("shown").filter(
        team=team, archived=False, shown__steps__contains=[definition.name]
    )
    broken = {}
    for workflow in (skill.current.definition for skill in users):
        faults = [text for texts in workflow_faults(workflow, references.skill).values() for text in texts]
        if definition.is_action and not workflow.is_action:
            faults.append(Text("It is marked as a query, and this step is an action."))
        if faults:
            broken[workflow.name] = faults
    return broken
