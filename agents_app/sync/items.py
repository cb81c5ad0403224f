"""An import's options, and what it will do or has done."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, Literal

from agents_app.models.imports import Origin
from agents_app.releases.rollouts import rollout_of
from skills_app.files.found import Found, Note, Reading
from skills_app.models import Skill, Version
from skills_app.skills.drafts import Draft


@dataclass(frozen=True)
class Options:
    """`only` and `queries` hold skills' names or patterns such as `search_*`."""

    connection: str = ""
    base_path: str | None = None
    publish: bool = False
    only: list[str] | None = None
    queries: list[str] = field(default_factory=list)
    unpicked: list[str] = field(default_factory=list)
    """The skills that were unticked in a preview."""
    previewed: dict[str, list[int]] | None = None
    """Each skill that the preview showed, with its `Item.serving` at that time. One that differs now is skipped."""
    encoding: str = ""
    """The encoding of the uploaded file, for when it is read again."""
    team: str = ""
    """An import goes into one team: by default its connection's, else the actor's only team, else the default one."""
    limits: dict[str, str] = field(default_factory=dict)
    """The limits of the token that started the import, for when it runs in the background."""


class Names:
    """A set of skills, given by names and by patterns."""

    def __init__(self, written: list[str]) -> None:
        self._exact = set(written)
        self._patterns = [name for name in written if "*" in name]

    def __contains__(self, name: str) -> bool:
        return name in self._exact or any(fnmatchcase(name, pattern) for pattern in self._patterns)


@dataclass
class Item:
    """One skill of an import."""

    found: Found
    name: str
    skill: Skill | None
    """The stored skill as it was when the import was planned, or None if the skill is new."""
    origins: list[Origin]
    """Its earlier imports, oldest first."""
    digests: dict[str, str] = field(default_factory=dict)
    file_values: dict[str, Any] = field(default_factory=dict)
    proposal: Draft | None = None
    """What the skill should be, according to the file."""
    draft: Draft | None = None
    """The proposal, if it has to be stored. None if a stored version is already the same."""
    version: Version | None = None
    """The stored version that holds the proposal, once there is one."""
    publish: bool = False
    lacks_packages: bool = False

    @property
    def outcome(self) -> Literal["created", "updated", "unchanged"]:
        return "created" if self.skill is None else "updated" if self.draft else "unchanged"

    @property
    def repeats_last_import(self) -> bool:
        return bool(self.origins) and self.origins[-1].digests == self.digests

    @cached_property
    def serving(self) -> list[int]:
        """The numbers of the versions that publishing would replace: the live one, then any candidate."""
        if self.skill is None:
            return []
        rollout = rollout_of(self.skill)
        return [self.skill.current.number, *([rollout.version.number] if rollout else [])]

    def warn(self, reason: str) -> None:
        self.found.warnings.append(reason)


@dataclass
class Plan:
    reading: Reading
    items: list[Item]
    team: str
    agents: list[str] = field(default_factory=list)
    connections: list[dict[str, Any]] = field(default_factory=list)
    connection_changes: dict[str, dict[str, Any]] = field(default_factory=dict)
    held_back: list[str] = field(default_factory=list)
    """The skills that were to be published, and were not."""
    waiting: list[str] = field(default_factory=list)
    """The names of all that will be created, changed or published once `change_request` is approved."""
    change_request: int | None = None

    def skip(self, item: Item, reason: str) -> None:
        self.reading.skipped.append(Note(item.found.source, reason))
        self.items = [other for other in self.items if other is not item]
