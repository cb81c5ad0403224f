"""Instruction skills as Agent Skills folders: which ones a caller gets, what each is called, and the files in it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import yaml

from agents_app import database
from agents_app.snapshot.resolver import Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.vocabulary import Caller
from skills_app.files.naming import folder_names
from skills_app.files.skill_folders.skill_md import write_skill_md
from skills_app.models import BundleFile, Skill

SKILL_MD = "SKILL.md"

# A backslash is a separator on Windows, so clients refuse a whole skill over one such name.
_FILES = f"""
    SELECT path, encode(sha256(content), 'hex') AS digest, length(content) AS size, executable
    FROM {BundleFile._meta.db_table}
    WHERE bundle_id = %s AND lower(path) <> 'skill.md' AND strpos(path, chr(92)) = 0 ORDER BY path
"""


class File(NamedTuple):
    digest: str
    size: int
    executable: bool = False


@dataclass(frozen=True, eq=False)
class Folder:
    name: str
    skill: str
    version: int
    bundle: str | None
    skill_md: bytes
    frontmatter: Mapping[str, Any]
    files: Mapping[str, File]
    """By path, SKILL.md included."""

    async def contents(self, *paths: str) -> dict[str, bytes]:
        bundled = [path for path in paths if path != SKILL_MD]
        found = await database.in_thread(self._bundled, bundled) if bundled else {}
        return {path: self.skill_md if path == SKILL_MD else found[path] for path in paths}

    def _bundled(self, paths: list[str]) -> dict[str, bytes]:
        return {file.path: file.read() for file in BundleFile.objects.filter(bundle=self.bundle, path__in=paths)}


_folders: WeakKeyDictionary[Tool, Folder] = WeakKeyDictionary()


async def offered(snapshot: Snapshot, caller: Caller) -> dict[str, Tool]:
    """The versions that this caller gets as folders, by the folder's name and in order of it."""
    tools = [tool for tool in snapshot.offered(caller) if _is_plain_text(tool)]
    names = (await _names(snapshot)).folder_of if tools else {}
    return dict(sorted((names[tool.name], tool) for tool in tools))


async def offered_as(snapshot: Snapshot, caller: Caller, name: str) -> Tool | None:
    """The version that this caller gets as the folder of this name, found without listing the others."""
    skill = (await _names(snapshot)).skill_of.get(name)
    tool = snapshot.resolve(caller, skill).tool if skill else None
    return tool if tool and _is_plain_text(tool) else None


async def folder(name: str, tool: Tool) -> Folder:
    if (known := _folders.get(tool)) is None:
        rows = await database.pool.query(_FILES, [tool.bundle]) if tool.bundle else []
        bundled = {row["path"]: File(f"sha256:{row['digest']}", row["size"], row["executable"]) for row in rows}
        known = _folders[tool] = await database.in_thread(_written, name, tool, bundled)
    return known


def _written(name: str, tool: Tool, bundled: dict[str, File]) -> Folder:
    definition = tool.definition
    parts = definition.description, definition.instructions, definition.extra
    text = write_skill_md(name, tool.name, *parts, for_agents=True)
    frontmatter = yaml.load(text.partition("\n---\n")[0], yaml.CSafeLoader)
    content = text.encode()
    files = {SKILL_MD: File(f"sha256:{hashlib.sha256(content).hexdigest()}", len(content))} | bundled
    return Folder(name, tool.name, tool.number, tool.bundle, content, frontmatter, files)


def _is_plain_text(tool: Tool) -> bool:
    """A file cannot ask for confirmation or check a rule, so a skill with such a condition stays a tool only."""
    definition = tool.definition
    if definition.executor.type != "instructions" or definition.confirmation_policy != "never":
        return False
    conditions = definition.rules, definition.requires, definition.ask_user, definition.bind, definition.shape.required
    return not any(conditions)


class _Names(NamedTuple):
    folder_of: dict[str, str]
    skill_of: dict[str, str]


_named: dict[tuple[int, int], _Names] = {}


async def _names(snapshot: Snapshot) -> _Names:
    """Skills are never renamed or deleted, so the names need working out only when there are more skills."""
    key = snapshot.epoch, len(snapshot.skills)
    if (names := _named.get(key)) is None:
        names = await database.in_thread(_load_names)
        _named.clear()
        _named[key] = names
    return names


def _load_names() -> _Names:
    folder_of = folder_names(Skill.objects.order_by("id").values_list("name", flat=True))
    return _Names(folder_of, {folder: skill for skill, folder in folder_of.items()})
