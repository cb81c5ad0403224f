"""What every kind of write in a change set has in common. The kinds themselves are defined beside their services."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, SerializeAsAny

from skills_app.changes.transaction import Change
from skills_app.core.definition.diff import FieldChange
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill
from skills_app.skills.references import References

_KINDS: dict[str, type["Write"]] = {}


@dataclass(frozen=True)
class Batch:
    """What writes need while they are applied."""

    edit: Change
    skills: Mapping[str, Skill]
    """The stored skills that the writes name. The policy and the expected revisions have been checked for each."""
    references: References


class Write(Strict):
    """One change to one skill, as plain data."""

    kind: str
    """Each subclass gives this a default of its own, by which a stored write is recognised."""
    skill: str

    creates_skill: ClassVar[bool] = False
    related: ClassVar[tuple[str, ...]] = ()
    """The related rows to fetch with each skill."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.model_fields["kind"].is_required():
            _KINDS[cls.model_fields["kind"].default] = cls

    @abstractmethod
    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        """What this write would change, if the skills were stored as given."""

    @classmethod
    @abstractmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        """Apply writes of this kind, each to a different skill. They come together so that they can share queries."""


def _by_kind(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    kind = str(stored.get("kind"))
    if kind not in _KINDS:
        raise ValueError(Text("The type must be one of {expected_tags}.", expected_tags=", ".join(sorted(_KINDS))))
    return _KINDS[kind].model_validate(stored)


AnyWrite = Annotated[SerializeAsAny[Write], BeforeValidator(_by_kind)]
"""A field that holds a write of any kind whose module has been imported."""
