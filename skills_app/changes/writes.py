"""What every kind of write in a change set has in common. The kinds themselves are defined beside their services."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from django.db.models import Model
from pydantic import BeforeValidator, SerializeAsAny

from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing
from skills_app.changes.transaction import Change
from skills_app.core.definition.diff import FieldChange
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill
from skills_app.skills.references import References

_KINDS: dict[str, type["Write"]] = {}


Revision = int | str
"""A skill's revision number, or a fingerprint of the row for any other thing. It is 0 if the thing does not exist."""


@dataclass(frozen=True)
class Batch:
    """What writes need while they are applied."""

    edit: Change
    stored: Mapping[str, Any]
    """The rows that the writes name, by name. The policy and the expected revisions have been checked for each."""
    references: References

    @property
    def skills(self) -> Mapping[str, Skill]:
        return self.stored


class Write(Strict):
    """One change to one named thing, as plain data. Kinds derive from `SkillWrite` or `NamedWrite`."""

    kind: str
    """Each subclass gives this a default of its own, by which a stored write is recognised."""

    thing: ClassVar[Thing]
    creates: ClassVar[bool] = False
    """True if the write may name a thing that does not exist yet."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.model_fields["kind"].is_required():
            _KINDS[cls.model_fields["kind"].default] = cls

    @property
    @abstractmethod
    def subject(self) -> str:
        """The name of the thing that changes."""

    @property
    def key(self) -> str:
        return key_of(self.thing, self.subject)

    @classmethod
    @abstractmethod
    def fetch(cls, actor: Actor, names: Collection[str]) -> Mapping[str, Any]:
        """The rows with these names that the actor can see, by name."""

    @classmethod
    @abstractmethod
    def revision_of(cls, row: Any) -> Revision: ...

    @abstractmethod
    def not_found(self) -> NotFound: ...

    @abstractmethod
    def diff(self, stored: Mapping[str, Any], /) -> list[FieldChange]:
        """What this write would change, if the rows were stored as given. It never holds a secret."""

    @classmethod
    @abstractmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        """Apply writes of this kind, each to a different thing. They come together so that they can share queries."""


class SkillWrite(Write):
    skill: str

    thing = Thing.SKILL
    related: ClassVar[tuple[str, ...]] = ()
    """The related rows to fetch with each skill."""

    @property
    def subject(self) -> str:
        return self.skill

    @classmethod
    def fetch(cls, actor: Actor, names: Collection[str]) -> Mapping[str, Skill]:
        visible = policy.visible_to(actor, Skill.objects.all())
        return (visible.select_related(*cls.related) if cls.related else visible).in_bulk(names, field_name="name")

    @classmethod
    def revision_of(cls, row: Skill) -> Revision:
        return row.revision

    def not_found(self) -> NotFound:
        return NotFound(Text("No skill is called {name}.", name=self.skill))


class NamedWrite(Write):
    """A write to anything but a skill. There are few of those, so they are applied one at a time."""

    name: str

    model: ClassVar[type[Model]]
    missing: ClassVar[Text] = Text("There is nothing at this address.")
    """What to say if there is no such row. It may use `{name}`."""
    unrevised: ClassVar[tuple[str, ...]] = ()
    """Columns that change without anyone's edit, and so are no part of the revision."""

    @property
    def subject(self) -> str:
        return self.name

    @classmethod
    def fetch(cls, actor: Actor, names: Collection[str]) -> Mapping[str, Any]:
        return policy.visible_to(actor, cls.model._default_manager.all()).in_bulk(names, field_name="name")

    @classmethod
    def revision_of(cls, row: Model) -> Revision:
        columns = [field.attname for field in row._meta.concrete_fields if field.name not in cls.unrevised]
        return encryption.fingerprint_json([getattr(row, column) for column in columns])

    def not_found(self) -> NotFound:
        return NotFound(Text(self.missing.template, name=self.name))

    @abstractmethod
    def apply(self, edit: Change, row: Any) -> None:
        """`row` is None if the thing does not exist yet."""

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        for write in writes:
            write.apply(batch.edit, batch.stored.get(write.name))


def key_of(thing: Thing, name: str) -> str:
    """How a change set refers to a thing: `orders` for a skill, and otherwise as in `agent:helpdesk`."""
    return name if thing is Thing.SKILL else f"{thing}:{name}"


def _by_kind(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    kind = str(stored.get("kind"))
    if kind not in _KINDS:
        raise ValueError(Text("The type must be one of {expected_tags}.", expected_tags=", ".join(sorted(_KINDS))))
    return _KINDS[kind].model_validate(stored)


AnyWrite = Annotated[SerializeAsAny[Write], BeforeValidator(_by_kind)]
"""A field that holds a write of any kind whose module has been imported."""
