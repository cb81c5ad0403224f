"""Matches a folder's skills with their names and their entries in config.yaml."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from agents_app.models import Origin
from agents_app.sync.folder.plan import Plan
from agents_app.sync.folder.releases import FolderVersion, without_user_ids
from agents_app.sync.folder.statement import Entry, Statement
from agents_app.sync.items import Item
from agents_app.sync.proposals import Proposer, check_python, digests_of, files_of, steps_first, steps_of
from skills_app.core.errors import Invalid, Refusal
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.names import RESERVED_NAMES
from skills_app.files.config_yaml.typed_settings import Fault, line_in
from skills_app.files.found import Found, at
from skills_app.files.naming import candidates, is_safe
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft


def named_items(statement: Statement) -> list[Item]:
    """A workflow comes after its steps. A name that providers refuse is changed as an import changes it."""
    renamed = [storable(found.original) for found in statement.reading.found if not is_safe(found.original)]
    imported = dict(Origin.objects.filter(connection="", original__in=renamed).values_list("original", "skill__name"))
    taken = {*RESERVED_NAMES, *(found.original for found in statement.reading.found)}
    items: dict[str, Item] = {}
    for found in statement.reading.found:
        with blaming_files(statement, found):
            if first := items.get(found.original):
                message = Text("{source} already has the name {name}.", source=first.found.source, name=found.original)
                raise Invalid(message)
            if found.original in RESERVED_NAMES:
                raise Invalid.about("name", Text("The name {name} is reserved.", name=found.original))
            free = (name for name in candidates(found) if name == found.original or name not in taken)
            name = imported.get(storable(found.original)) or next(free)
            taken.add(name)
            items[found.original] = Item(found, name, None, [])
    return list(steps_first(list(items.values())))


def entry_of(statement: Statement, item: Item) -> Entry:
    keys = (item.found.original, item.name, item.found.folder)
    found = next((statement.skills[key] for key in keys if key in statement.skills), None)
    return found or Entry(item.name, ("skills", item.name), {})


class FolderVersions:
    """Reads each skill's `FolderVersion`. Ask in the order of `named_items`, since a workflow needs its steps."""

    def __init__(self, plan: Plan, items: list[Item]) -> None:
        self._plan = plan
        self._proposer = Proposer()
        self._steps = {step["skill"] for item in items for step in steps_of(item)}

    def of(self, item: Item, entry: Entry) -> FolderVersion:
        found = item.found
        found.label = entry.stated.get("version", found.label)
        own_files = {path: content for path, content in found.files.items() if not path.startswith("common/")}
        own_digest = _digest(digests_of(item, Files(own_files)))
        digest = _digest([own_digest, Files(found.files).digest]) if len(own_files) < len(found.files) else own_digest
        rollout = entry.stated.get("rollout")
        pinned = without_user_ids(rollout, self._plan.vault) if rollout else None
        from_folder = FolderVersion(digest, own_digest, found.label, pinned, partial(self._draft, item))
        if found.before_rollout:
            from_folder.before_rollout = partial(
                self._draft, replace(item, found=found.before_rollout), is_current=False
            )
        if steps_of(item) or {item.name, found.original} & self._steps:
            # A workflow's defaults follow from its steps, so workflows and their steps are always read.
            definition = from_folder.draft.definition
            if definition.steps:
                from_folder.digest = _digest([digest, definition.model_dump_json()])
        return from_folder

    def _draft(self, item: Item, is_current: bool = True) -> Draft:
        derived = self._proposer.complete(item)
        files = files_of(item)
        if files and files.is_code:
            check_python(item)
        definition = self._proposer.definition(item, derived | item.found.fields)
        if is_current:
            self._proposer.expect(item, definition)
        return Draft(definition, item.found.label, self._plan.note, files)


@contextmanager
def blaming_files(statement: Statement, found: Found) -> Iterator[None]:
    """Turn a refusal into faults, each at the line of the skill's files where its field is."""
    try:
        yield
    except Refusal as refusal:
        for field, causes in refusal.fields.items():
            statement.faults += [Fault(_place(statement, found, field), at(field, cause)) for cause in causes]
        if not refusal.fields:
            statement.faults.append(Fault(found.source, refusal.message))


def _place(statement: Statement, found: Found, field: str) -> str:
    home = found.source.removesuffix("SKILL.md")
    paths = [f"{home}schema.json", f"{home}workflow.json", found.source] if found.shape == "folder" else [found.source]
    steps = tuple(field.split("."))
    for path in paths:
        # A workflow's file has `steps` at its top, where a definition has them in its executor.
        for wanted in (steps, steps[1:]) if steps[:2] == ("executor", "steps") else (steps,):
            if line := line_in(statement.tree.files.get(path, b""), wanted, statement.tree.encoding):
                return f"{path}:{line}"
    return found.source


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
