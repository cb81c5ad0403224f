"""Turns what a file states into a whole definition. `import` and `apply` share this, so both read a file alike."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from agents_app.sync.items import Item
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.executors.python.code_check import check_code
from skills_app.files.skill_folders.workflows import derived_fields
from skills_app.skills.bundles import Files
from skills_app.skills.references import References


class Proposer:
    """Give it the items in the order of `steps_first`, since a workflow's defaults follow from its steps."""

    def __init__(self, connection: str = "") -> None:
        self._connection = connection
        self._stored = References()
        self._arriving: dict[str, Definition] = {}
        self._names: dict[str, str] = {}

    def definition(self, item: Item, fields: dict[str, Any]) -> Definition:
        steps = (self._definition_of(step["skill"]) for step in steps_of(item))
        return References(step for step in steps if step).parse(fields | {"name": item.name})

    def expect(self, item: Item, definition: Definition) -> None:
        """Let later items see this definition in place of the stored one."""
        self._arriving[item.name] = definition
        _warn_of_unstated_kind(item, definition)

    def complete(self, item: Item) -> dict[str, Any]:
        """Fill in the fields that the file leaves out. For a workflow, returns the fields derived from its steps."""
        self._names[item.found.original] = item.name
        fields, executor = item.found.fields, _executor(item)
        if item.name != item.found.original:
            fields.setdefault("title", item.found.original[:200])
        if executor.get("type") in ("http", "mcp", "prompt") and self._connection:
            executor.setdefault("connection", self._connection)
        if executor.get("type") == "python" and fields.get("kind") == "query":
            # The author stated that it is a query, which is more than the default shows.
            executor.setdefault("read_only", True)
        if executor.get("type") != "workflow" or {"description", "parameters"} <= fields.keys():
            return {}
        for step in steps_of(item):
            step["skill"] = self._names.get(step["skill"], step["skill"])
        derived = derived_fields(executor, self._definition_of)
        fields["parameters"] = fields.get("parameters") or derived["parameters"]
        return derived

    def _definition_of(self, name: str) -> Definition | None:
        return self._arriving.get(name) or self._stored.skill(name)


def files_of(item: Item) -> Files | None:
    """The skill's bundled files. None if this kind of source has none, in which case the stored ones are kept."""
    if _executor(item).get("type") == "python":
        return Files(item.found.files, is_code=True)
    return Files(item.found.files) if item.found.authored else None


def check_python(item: Item) -> None:
    """Refuses code that cannot run. A missing package is only noted, since it can be installed later."""
    for problem in check_code(item.found.files):
        if "package" not in problem.values:
            raise Invalid(problem)
        item.warn(problem)
        item.lacks_packages = True


def _warn_of_unstated_kind(item: Item, definition: Definition) -> None:
    """Nothing in Python code shows whether it changes anything, so the default may be wrong."""
    executor = definition.executor
    stated = "kind" in item.found.fields or definition.kind != "query"
    if executor.type == "python" and not (stated or executor.read_only):
        item.warn(
            Text(
                "schema.json states no kind, so this Python skill is treated as a query that only reads. "
                'If it changes anything, add "kind": "action". Otherwise add "kind": "query".'
            )
        )


def _executor(item: Item) -> dict[str, Any]:
    executor = item.found.fields.get("executor")
    return executor if isinstance(executor, dict) else {}


def steps_of(item: Item) -> list[dict[str, Any]]:
    steps = _executor(item).get("steps")
    listed = steps if isinstance(steps, list) else []
    return [step for step in listed if isinstance(step, dict) and isinstance(step.get("skill"), str)]


def steps_first(items: list[Item]) -> Iterator[Item]:
    """Order the items so that a workflow comes after its steps. Workflows in a cycle come last, and are refused."""
    waiting = items
    while waiting:
        ahead = {name for item in waiting for name in (item.name, item.found.original)}
        blocked = [item for item in waiting if any(step["skill"] in ahead for step in steps_of(item))]
        if len(blocked) == len(waiting):
            blocked = []
        held = set(map(id, blocked))
        yield from (item for item in waiting if id(item) not in held)
        waiting = blocked


def digests_of(item: Item, files: Files | None) -> dict[str, str]:
    stated = item.found.fields | {"(label)": item.found.label, "(files)": files and files.digest}
    return {
        name: hashlib.sha256(jsontext.exactly(partial(json.dumps, sort_keys=True), value).encode()).hexdigest()[:16]
        for name, value in stated.items()
    }
