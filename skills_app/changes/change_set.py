"""A list of writes that can be stored, shown as a diff, and applied together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from django.db import transaction

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.group_access import follow_groups
from skills_app.changes.review import NeedsReview
from skills_app.changes.transaction import Change, Scope, Stale, change
from skills_app.changes.writes import AnyWrite, Batch, Revision, SkillWrite, Write
from skills_app.core.definition.diff import FieldChange
from skills_app.core.errors import Refusal
from skills_app.core.values.typed_input import Strict
from skills_app.skills.references import References
from skills_app.skills.version_writes import VersionWrite


class Difference(NamedTuple):
    write: Write
    fields: list[FieldChange]


class ChangeSet(Strict):
    writes: list[AnyWrite]
    """They are applied in this order."""
    expected: dict[str, Revision] = {}
    """The revision that each of these things, named by `Write.key`, must still have when the writes are applied."""

    @classmethod
    def of(cls, write: Write, expected: Revision | None = None) -> Self:
        return cls(writes=[write], expected={} if expected is None else {write.key: expected})

    def data(self) -> dict[str, Any]:
        """The change set as JSON values, which `parse` reads back. Secrets are encrypted."""
        return self.model_dump()

    @property
    def scope(self) -> Scope:
        return Scope.SKILLS if all(write.thing is Thing.SKILL for write in self.writes) else Scope.ANYTHING

    def pinned(self, actor: Actor) -> Self:
        """The same writes, expecting everything that they name to stay as it is now."""
        now = {
            write.key: _revision(write, stored)
            for writes in _batches(self.writes)
            for stored in [_fetch(actor, writes)]
            for write in writes
        }
        return self.model_copy(update={"expected": now | self.expected})

    def diff(self, actor: Actor) -> list[Difference]:
        """Each write that would change something, compared with the store as it is now. It only reads.

        A write to something that an earlier write creates has nothing to be compared with, and is left out.
        """
        created = {write.key for write in self.writes if write.creates}
        found = []
        for writes in _batches(self.writes):
            stored = _fetch(actor, writes)
            comparable = [w for w in writes if w.creates or w.subject in stored or w.key not in created]
            _require_stored(comparable, stored)
            found += [Difference(write, fields) for write in comparable if (fields := write.diff(stored))]
        return found

    def needs_review(self, actor: Actor) -> bool:
        """Whether `apply` would wait for a second person. It applies the writes to find out, and undoes them."""
        try:
            with transaction.atomic():
                self.apply(actor)
                transaction.set_rollback(True)
        except NeedsReview:
            return True
        return False

    def apply(self, actor: Actor) -> None:
        """Apply every write in one transaction. If one is refused, or raises `NeedsReview`, nothing changes."""
        with change(actor, self.scope) as edit:
            self.apply_in(edit)

    def apply_in(self, edit: Change, references: References | None = None) -> None:
        """Like `apply`, in a transaction that the caller has opened."""
        for writes, batch in self._checked_batches(edit, references):
            type(writes[0]).apply_all(writes, batch)
        follow_groups(edit.revision)  # `change` does this at its end, but a service may read the skills before then.
        edit.writes += self.writes

    def apply_where_possible(self, edit: Change, references: References | None = None) -> dict[str, Refusal]:
        """Like `apply_in`, but a refusal undoes only the writes to that thing. Returns each refusal by `Write.key`."""
        if self._attempt(edit, references) is None:
            return {}
        return {key: refusal for key, part in self._by_key() if (refusal := part._attempt(edit, references))}

    def _checked_batches(self, edit: Change, references: References | None) -> Iterator[tuple[list[Write], Batch]]:
        """Yield each batch of writes with its rows, after checking rights and revisions.

        A batch's rows are fetched only when its turn comes, so they show what the earlier batches did.
        """
        for thing in dict.fromkeys(write.thing for write in self.writes) or [Thing.SKILL]:
            policy.require(edit.actor, Verb.CHANGE, thing)
        self._require_revisions(edit.actor)
        # Skills that arrive together may name each other, in any order.
        arriving = [write.definition for write in self.writes if isinstance(write, VersionWrite) and write.creates]
        for writes in _batches(self.writes):
            stored = _fetch(edit.actor, writes)
            _require_stored(writes, stored)
            for row in stored.values():
                policy.require(edit.actor, Verb.CHANGE, row)
            yield writes, Batch(edit, stored, references or References(arriving))

    def _require_revisions(self, actor: Actor) -> None:
        written = {write.key: write for write in self.writes if write.key in self.expected}
        for writes in _batches(sorted(written.values(), key=lambda write: write.kind)):
            stored = _fetch(actor, writes)
            for write in writes:
                if _revision(write, stored) != self.expected[write.key]:
                    _require_stored([write], stored)
                    raise Stale.of(write.subject)
        if others := self.expected.keys() - written.keys():  # Skills that the writes rely on, but do not change.
            for name, skill in SkillWrite.fetch(actor, others).items():
                if skill.revision != self.expected[name]:
                    raise Stale.of(name)

    def _attempt(self, edit: Change, references: References | None) -> Refusal | None:
        recorded = len(edit.records)
        try:
            with transaction.atomic():
                self.apply_in(edit, references)
        except Refusal as refusal:
            del edit.records[recorded:]
            return refusal
        return None

    def _by_key(self) -> Iterator[tuple[str, "ChangeSet"]]:
        grouped = defaultdict(list)
        for write in self.writes:
            grouped[write.key].append(write)
        for key, writes in grouped.items():
            yield key, ChangeSet(writes=writes, expected={key: self.expected[key]} if key in self.expected else {})


def _batches(writes: Iterable[Write]) -> Iterator[list[Write]]:
    """Group adjacent writes of the same kind.

    A second write to the same thing starts a new batch, so that it sees the result of the first.
    """
    batch: dict[str, Write] = {}
    kind = ""
    for write in writes:
        if batch and (write.kind != kind or write.key in batch):
            yield list(batch.values())
            batch = {}
        batch[write.key], kind = write, write.kind
    if batch:
        yield list(batch.values())


def _fetch(actor: Actor, writes: Sequence[Write]) -> Mapping[str, Any]:
    return type(writes[0]).fetch(actor, [write.subject for write in writes])


def _require_stored(writes: Iterable[Write], stored: Mapping[str, Any]) -> None:
    for write in writes:
        if not write.creates and write.subject not in stored:
            raise write.not_found()


def _revision(write: Write, stored: Mapping[str, Any]) -> Revision:
    return write.revision_of(stored[write.subject]) if write.subject in stored else 0
