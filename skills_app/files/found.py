"""What every reader yields."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from skills_app.core.errors import Refusal
from skills_app.core.text import Text

Files = dict[str, bytes]


class Note(NamedTuple):
    source: str
    reason: str


@dataclass(frozen=True)
class Target:
    """The connection that imported tools and operations will run on."""

    name: str
    kind: str
    url: str
    header_names: frozenset[str] = frozenset()
    base_path: str | None = None
    query_names: frozenset[str] = frozenset()
    result_path: str = ""


@dataclass
class Found:
    """One skill as its source states it: `fields` is an unchecked definition without the name."""

    source: str
    original: str
    shape: Literal["folder", "workflow", "tool", "operation"]
    fields: dict[str, Any]
    connection: str = ""
    folder: str = ""
    files: Files = field(default_factory=dict)
    label: str = ""
    enabled: bool | None = None
    allowlist: list[str] | None = None
    warnings: list[str] = field(default_factory=list)
    before_rollout: "Found | None" = None
    """If the skill is in a rollout and the folder has it: the version that everyone outside the rollout gets."""
    parameters_implied: bool = False
    """True if the parameters are only names taken from the code. Parameters described in the console then win."""

    @property
    def authored(self) -> bool:
        """Whether the file is the skill's own text, not a description of another system."""
        return self.shape in ("folder", "workflow")


@dataclass
class Reading:
    found: list[Found] = field(default_factory=list)
    connections: dict[str, dict[str, Any]] = field(default_factory=dict)
    skipped: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    files: Files = field(default_factory=dict)
    """Every file of the import, for a document that refers to its neighbours."""
    parts: set[str] = field(default_factory=set)
    """The files that an OpenAPI document refers to, which are not read by themselves."""
    encoding: str = ""
    """The encoding of the files, if the user stated one."""

    @contextmanager
    def skipping(self, source: str) -> Iterator[None]:
        """One bad item is left out with its reason, and the rest go on."""
        try:
            yield
        except Refusal as refusal:
            self.skipped.append(Note(source, reason_of(refusal)))


def at(place: str, cause: str) -> Text:
    return Text("{place}: {cause}", place=place, cause=cause)


def reason_of(refusal: Refusal) -> str:
    """The first fault by its field, in a form that can still be translated."""
    faults = (at(name, text) for name, texts in refusal.fields.items() for text in texts)
    return next(faults, refusal.message)
