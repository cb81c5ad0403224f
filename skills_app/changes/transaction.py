"""The transaction around every write: it raises the revision, tells the workers and keeps the audit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from skills_app.accounts.actor import SYSTEM, Actor
from skills_app.models import AuditRecord, Skill, Store

CHANNEL = "agent_skills_revision"

# The row's lock puts writers in a queue, so revisions rise in commit order. Following the clock keeps
# a restored store from handing out a revision that a worker already holds.
RAISE_REVISION = f"""
    UPDATE skills_app_store
    SET revision = greatest(revision + 1, (extract(epoch FROM clock_timestamp()) * 1000)::bigint)
    RETURNING revision, pg_notify('{CHANNEL}', '')
"""


@dataclass
class Change:
    actor: Actor
    revision: int
    records: list[AuditRecord] = field(default_factory=list)

    def record(self, action: str, *, skill: str = "", target: str = "", before: Any = None, after: Any = None) -> None:
        self.records.append(
            AuditRecord(actor=self.actor.name, action=action, skill=skill, target=target, before=before, after=after)
        )

    def record_difference(
        self, action: str, before: Mapping[str, Any], after: Mapping[str, Any], *, skill: str = "", target: str = ""
    ) -> None:
        """Record only the fields that changed, and nothing if none did."""
        if changed := [name for name in after if after[name] != before.get(name)]:
            old, new = ({name: side.get(name) for name in changed} for side in (before, after))
            self.record(action, skill=skill, target=target, before=old, after=new)

    def save(self, skill: Skill) -> None:
        """Save a skill after any change to it, its versions or its rollout, so that workers reload it."""
        skill.revision += 1
        skill.stamp = self.revision
        skill.updated_at = timezone.now()
        skill.save()

    def update(self, skills: QuerySet[Skill], **values: Any) -> None:
        """Like `save`, for many skills at once."""
        skills.update(revision=F("revision") + 1, stamp=self.revision, updated_at=timezone.now(), **values)


@contextmanager
def change(actor: Actor) -> Iterator[Change]:
    """Writers run one at a time, so what is read inside cannot change before the commit."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(RAISE_REVISION)
            edit = Change(actor, cursor.fetchone()[0])
        yield edit
        AuditRecord.objects.bulk_create(edit.records, batch_size=500)
        if not all(record.skill for record in edit.records):
            Store.objects.update(shared_stamp=edit.revision)


def start_epoch() -> None:
    """Make every worker reload everything, as after a restore."""
    with change(SYSTEM) as edit:
        Store.objects.update(epoch=F("revision"))
        edit.record("store.restore")
