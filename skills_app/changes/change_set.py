"""A list of writes that can be stored, shown as a diff, and applied together."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from django.db import transaction

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.transaction import Change, Scope, change, require_revision
from skills_app.changes.writes import AnyWrite, Batch, Write
from skills_app.core.definition.diff import FieldChange
from skills_app.core.errors import Refusal
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill
from skills_app.skills.lookup import skill_named
from skills_app.skills.references import References


class Difference(NamedTuple):
    write: Write
    fields: list[FieldChange]


class ChangeSet(Strict):
    writes: list[AnyWrite]
    """They are applied in this order."""
    expected: dict[str, int] = {}
    """The revision that each of these skills must still have when the writes are applied."""

    def data(self) -> dict[str, Any]:
        """The change set as JSON values, which `parse` reads back."""
        return self.model_dump()

    def diff(self, actor: Actor) -> list[Difference]:
        """Each write that would change something, compared with the store as it is now."""
        skills = _fetch(actor, _names_of_stored(self.writes), ("live", "shown"))
        return [Difference(write, fields) for write in self.writes if (fields := write.diff(skills))]

    def apply(self, actor: Actor) -> None:
        """Apply every write in one transaction. If one is refused, nothing changes."""
        with change(actor, Scope.SKILLS) as edit:
            self.apply_in(edit)

    def apply_in(self, edit: Change, references: References | None = None) -> None:
        """Like `apply`, in a transaction that the caller has opened."""
        policy.require(edit.actor, Verb.CHANGE, Thing.SKILL)
        unchecked = dict(self.expected)
        for writes in _batches(self.writes):
            kind = type(writes[0])
            skills = _fetch(edit.actor, [*_names_of_stored(writes), *unchecked], kind.related)
            for name, skill in skills.items():
                policy.require(edit.actor, Verb.CHANGE, skill)
                require_revision(skill, unchecked.pop(name, None))
            kind.apply_all(writes, Batch(edit, skills, references or References()))

    def apply_where_possible(self, edit: Change, references: References | None = None) -> dict[str, Refusal]:
        """Like `apply_in`, but a refusal undoes only that skill's writes. Returns the refusal for each such skill."""
        if self._attempt(edit, references) is None:
            return {}
        return {name: refusal for name, part in self._by_skill() if (refusal := part._attempt(edit, references))}

    def _attempt(self, edit: Change, references: References | None) -> Refusal | None:
        recorded = len(edit.records)
        try:
            with transaction.atomic():
                self.apply_in(edit, references)
        except Refusal as refusal:
            del edit.records[recorded:]
            return refusal
        return None

    def _by_skill(self) -> Iterator[tuple[str, "ChangeSet"]]:
        grouped = defaultdict(list)
        for write in self.writes:
            grouped[write.skill].append(write)
        for name, writes in grouped.items():
            yield name, ChangeSet(writes=writes, expected={name: self.expected[name]} if name in self.expected else {})


def _batches(writes: Iterable[Write]) -> Iterator[list[Write]]:
    """Adjacent writes of one kind. A skill's second write starts a new batch, so that it sees the first's result."""
    batch: dict[str, Write] = {}
    kind = ""
    for write in writes:
        if batch and (write.kind != kind or write.skill in batch):
            yield list(batch.values())
            batch = {}
        batch[write.skill], kind = write, write.kind
    if batch:
        yield list(batch.values())


def _names_of_stored(writes: Iterable[Write]) -> list[str]:
    return [write.skill for write in writes if not write.creates_skill]


def _fetch(actor: Actor, names: Collection[str], related: Sequence[str]) -> dict[str, Skill]:
    """Raises `NotFound` for the first name that the actor can see no skill under."""
    visible = policy.visible_to(actor, Skill.objects.all())
    found = (visible.select_related(*related) if related else visible).in_bulk(names, field_name="name")
    return {name: found.get(name) or skill_named(name, visible) for name in names}
