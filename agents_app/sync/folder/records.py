"""The write that notes what a folder said. It is part of the change set, so it waits for review with the rest."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

from django.db.models import F, Func, OuterRef, Q, QuerySet, Subquery, TextField, Value
from django.utils import timezone

from agents_app.models import Folder, Managed
from agents_app.sync.folder.identity import find_folder, name_of
from agents_app.sync.folder.kinds import CONNECTIONS, GROUPS, TEAMS
from skills_app import encryption
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing
from skills_app.changes.transaction import Change, Stale
from skills_app.changes.writes import Batch, Write
from skills_app.core.definition.diff import FieldChange
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.models import Connection

APPLIED = "folder.apply"
MAX_AUDITED_NAMES = 200

Key = tuple[str, str]
"""A kind of thing, and a name."""


class Record(Strict):
    """The fields of a `Managed` row."""

    kind: str
    name: str
    values: dict[str, Any]
    made: bool = False
    source: str = ""
    release: dict[str, Any] | None = None
    content: dict[str, Any] | None = None

    def is_as(self, row: Managed) -> bool:
        """Whether the stored row says the same. `content` is large, so only its digest in `release` is compared."""
        return all(getattr(self, name) == getattr(row, name) for name in ("values", "made", "source", "release"))


class RecordApply(Write):
    kind: Literal["record_apply"] = "record_apply"
    marks: dict[str, str]
    revision: int
    """The folder's revision when the plan was made, or 0 for a new folder."""
    commit: str
    teams: list[str]
    config_path: str
    config: str
    saved: list[Record]
    forgotten: list[list[str]]
    changed: dict[str, list[str]]
    """For the audit log: what the other writes change, by team."""

    thing = Thing.IMPORT
    creates = True

    @property
    def subject(self) -> str:
        return name_of(self.marks)

    @classmethod
    def fetch(cls, actor: Actor, names: Collection[str]) -> Mapping[str, Any]:
        return {}  # A folder is found by its marks, and not by its name.

    @classmethod
    def revision_of(cls, row: Any) -> int:
        return 0

    def not_found(self) -> NotFound:
        return NotFound(Text("There is nothing at this address."))

    def diff(self, stored: Mapping[str, Any], /) -> list[FieldChange]:
        return [FieldChange("commit", None, self.commit)] if self.commit else []

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        for write in writes:
            write._save_records(write._save_folder(batch.edit))

    def _save_folder(self, edit: Change) -> Folder:
        folder = find_folder(edit.actor, self.marks) or Folder(marks={})
        if folder.revision != self.revision:
            raise Stale.of(self.subject)
        before = {"commit": folder.commit} if folder.commit else None
        folder.marks |= self.marks
        folder.name, folder.commit, folder.teams = name_of(folder.marks), self.commit, self.teams
        folder.config_path, folder.sealed_config = self.config_path, encryption.seal(self.config)
        folder.revision, folder.applied_by, folder.applied_at = self.revision + 1, edit.actor.name, timezone.now()
        folder.save()
        for team, names in (self.changed or {team: [] for team in self.teams}).items():
            after = {"commit": self.commit or None, "changes": len(names), "changed": names[:MAX_AUDITED_NAMES]}
            edit.record(APPLIED, target=folder.name, team=team, before=before, after=after)
        return folder

    def _save_records(self, folder: Folder) -> None:
        replaced = defaultdict(list)
        for kind, name in [*self.forgotten, *((record.kind, record.name) for record in self.saved)]:
            replaced[kind].append(name)
        for kind, names in replaced.items():
            folder.managed.filter(kind=kind, name__in=names).delete()
        Managed.objects.bulk_create((Managed(folder=folder, **dict(record)) for record in self.saved), batch_size=500)


def latest_records(kind: str, names: Collection[str] | None = None) -> dict[str, Managed]:
    """For each thing, the record of the folder that changed it last."""
    rows = records_of(kind) if names is None else records_of(kind).filter(name__in=names)
    return {row.name: row for row in rows.order_by("changed_at").defer("content")}


def records_of(kind: str) -> QuerySet[Managed]:
    """The records of this kind, except those about a deleted thing whose name a team outside the folder now has."""
    records = Managed.objects.filter(kind=kind)
    if kind == CONNECTIONS.name:
        made_since = Connection.objects.filter(name=OuterRef("name"), created_at__gt=OuterRef("changed_at"))
        records = records.alias(team=Subquery(made_since.values("team"), output_field=TextField()))
    elif kind in (TEAMS.name, GROUPS.name):  # A group is named TEAM/NAME.
        records = records.alias(team=Func("name", Value("/"), 1, function="split_part", output_field=TextField()))
    else:  # Skills and agents are never deleted, and a test case belongs to its agent.
        return records
    return records.filter(Q(team__isnull=True) | Q(folder__teams__contains=[F("team")]))
