"""A plan while it is being made: its writes, what it will tell the reader, and what it will remember."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, Literal

from agents_app.models import Folder, Managed
from agents_app.sync.folder.kinds import Values
from agents_app.sync.folder.records import Key, Record
from agents_app.sync.folder.secrets import Vault
from agents_app.sync.folder.statement import Statement
from skills_app.accounts.actor import Actor
from skills_app.changes.writes import Write
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.three_way import Difference
from skills_app.files.config_yaml.typed_settings import Path
from skills_app.files.found import Note

Action = Literal["create", "update", "archive", "delete"]


@dataclass(frozen=True)
class Choices:
    prune: bool = False
    force: bool = False
    drafts: bool = False
    """Store new versions and test cases, with whatever new things they need, and release nothing."""

    def __post_init__(self) -> None:
        if self.drafts and self.prune:
            raise Invalid(Text("Saving drafts releases nothing, so it cannot go with pruning."))


class Phase(IntEnum):
    """The order of the writes. Those of one kind stay together, so that they share queries."""

    TEAMS = auto()
    MOVES = auto()
    CONNECTIONS = auto()
    AGENTS = auto()
    GROUPS = auto()
    SETTINGS = auto()
    SKILLS = auto()
    """Repeated for each depth of workflow, since a workflow is checked against its steps' live versions."""
    GATES = auto()
    CASES = auto()
    PRUNING = auto()


@dataclass
class Step:
    """What happens to one thing. In each difference, `one` is the value now and `other` the value afterwards."""

    kind: str
    name: str
    action: Action
    team: str
    fields: list[Difference] = field(default_factory=list)
    summary: str = ""
    overwrites: list[str] = field(default_factory=list)
    """The fields in which a change that was made here is replaced."""
    allowlists: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    """A skill's allowlist, before and after. A side is empty if nobody can call it then."""
    release: dict[str, Any] | None = None
    """The `version` that an evaluation should judge before this step, and whether it is `saved` yet."""


@dataclass(frozen=True)
class Drift:
    """In each difference, `one` is the folder's value and `other` the store's."""

    kind: str
    name: str
    fields: list[Difference]


DELETED = Difference(("exists",), True, False)


@dataclass
class Plan:
    actor: Actor
    statement: Statement
    choices: Choices
    folder: Folder | None
    note: str
    """The note for each version that the plan stores."""
    own: dict[Key, Managed]
    """What this folder said last time."""
    vault: Vault = field(default_factory=Vault)
    future: dict[str, dict[str, Values]] = field(default_factory=dict)
    """By kind and name, the visible things as they will be afterwards."""
    steps: list[Step] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """The skills that `prune` would archive."""
    warnings: list[Note] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)
    """Why an apply would be refused, though the folder is sound."""
    records: dict[Key, Record | None] = field(default_factory=dict)
    """The records to store. None keeps the stored record, and a record that is not listed here is deleted."""
    teams: set[str] = field(default_factory=set)
    expected: dict[str, int] = field(default_factory=dict)
    moves: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    """The names that go to each team, by section."""
    usual_team: str = ""
    taken_over: list[str] = field(default_factory=list)
    """The names of the things that another folder has applied, and this one has not."""
    places: dict[str, Path | str] = field(default_factory=dict)
    """The entry of config.yaml or the file behind each write, by `Write.key`."""
    _writes: list[tuple[tuple[int, ...], Write]] = field(default_factory=list)

    def write(self, write: Write, *order: int) -> None:
        """`order` starts with a `Phase`."""
        self._writes.append((order, write))

    @property
    def writes(self) -> list[Write]:
        return [write for _, write in sorted(self._writes, key=lambda pair: pair[0])]

    def remember(self, kind: str, name: str, values: Values, *, is_new: bool = False, **more: Any) -> None:
        row = self.own.get((kind, name))
        record = Record(kind=kind, name=name, values=values, made=is_new or bool(row and row.made), **more)
        self.records[kind, name] = None if row and record.is_as(row) else record

    def keep(self, kind: str, name: str) -> None:
        self.records[kind, name] = None

    def add_drift(self, kind: str, name: str, fields: list[Difference]) -> None:
        if fields:
            self.drift.append(Drift(kind, name, fields))
