"""The transaction around every write. It raises the store's revision, tells the workers and saves audit records."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Self

from django.apps import apps
from django.db import connection
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from skills_app.accounts.actor import SYSTEM, Actor
from skills_app.changes.group_access import follow_groups
from skills_app.changes.review import Approval
from skills_app.changes.write_lock import watched_transaction
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.models import AuditRecord, Skill, Store

if TYPE_CHECKING:
    from skills_app.changes.writes import Write

CHANNEL = "agent_skills_revision"
# The function that decides what waits for review. It is given by name, because this app cannot import agents_app.
_CHECKPOINT = "agents_app.review.checkpoint.checkpoint"

# The model that an audit record's `target` names, by the first word of the record's action.
AUDITED_MODELS = {
    "agent": "agents_app.Agent",
    "key": "agents_app.Agent",
    "connection": "skills_app.Connection",
    "webhook": "skills_app.Webhook",
}

_CHANGEABLE = [column.name for column in Skill._meta.concrete_fields if not column.unique]

# Updating the store's one row locks it, so writers take turns and revisions rise in the order of their commits.
# A revision is at least the time in milliseconds, so a restored store never repeats one that a worker has seen.
_NEXT_REVISION = "greatest(revision + 1, (extract(epoch FROM statement_timestamp()) * 1000)::bigint)"
_RAISE_REVISION = f"""
    UPDATE {Store._meta.db_table}
    SET revision = {_NEXT_REVISION}, shared_stamp = CASE WHEN %s THEN {_NEXT_REVISION} ELSE shared_stamp END
    RETURNING revision, pg_notify('{CHANNEL}', '')
"""


class Stale(Conflict):
    code = "STALE_REVISION"

    @classmethod
    def of(cls, name: str) -> Self:
        return cls(Text("Someone else changed {name} in the meantime. Nothing was saved.", name=name))


class Scope(Enum):
    """What a write may change, which decides how much each worker reloads."""

    SKILLS = auto()
    """Only skills and what belongs to them, such as versions and test cases. Workers reload the saved skills."""
    ANYTHING = auto()
    """Workers also reload all agents, keys, connections, groups and temporary skills."""


@dataclass
class Change:
    """An open write transaction."""

    actor: Actor
    revision: int
    approval: Approval | None = None
    records: list[AuditRecord] = field(default_factory=list)
    writes: list["Write"] = field(default_factory=list)
    """The writes of every change set applied so far. If the transaction needs review, the request stores them."""

    def record(
        self, action: str, *, skill: str = "", target: str = "", team: str = "", before: Any = None, after: Any = None
    ) -> None:
        """Add an audit record, which is saved when the transaction ends.

        `team` is the team that may read the record. It can be left out for a skill, and for a stored row of one of the
        `AUDITED_MODELS`.
        """
        about = {"skill": skill, "target": target, "team": team or _team_of_target(action, target)}
        people = {"actor": self.actor.name, "approved_by": self.approval.reviewer if self.approval else ""}
        self.records.append(AuditRecord(action=action, before=before, after=after, **people, **about))

    def record_difference(self, action: str, before: Mapping[str, Any], after: Mapping[str, Any], **about: str) -> None:
        """Record only the fields that changed, and nothing if none did."""
        if changed := [name for name in after if after[name] != before.get(name)]:
            old, new = ({name: side.get(name) for name in changed} for side in (before, after))
            self.record(action, **about, before=old, after=new)

    def save(self, *skills: Skill) -> None:
        """Save skills after any change to them, their versions or their rollouts, so that workers reload them."""
        for skill in skills:
            skill.revision, skill.stamp, skill.updated_at = skill.revision + 1, self.revision, timezone.now()
        # Every row exists, so this only updates. `bulk_update` would take several times as long.
        Skill.objects.bulk_create(
            skills, batch_size=500, update_conflicts=True, unique_fields=["id"], update_fields=_CHANGEABLE
        )

    def update(self, skills: QuerySet[Skill], **values: Any) -> None:
        """Like `save`, for skills that have not been read and all get the same values."""
        skills.update(revision=F("revision") + 1, stamp=self.revision, updated_at=timezone.now(), **values)


def _team_of_target(action: str, target: str) -> str:
    subject = action.partition(".")[0]
    if subject not in AUDITED_MODELS:
        return target if subject == "team" else ""
    rows = apps.get_model(AUDITED_MODELS[subject]).objects.filter(name=target)
    return rows.values_list("team", flat=True).first() or ""


@contextmanager
def change(actor: Actor, scope: Scope = Scope.ANYTHING, approval: Approval | None = None) -> Iterator[Change]:
    """Open a write transaction. Writers run one at a time, so what is read inside cannot change before the commit.

    Leaving out `scope` is always safe. It only makes workers reload more than they need to.
    If what was done needs review and has no `approval`, leaving the block undoes it and raises `NeedsReview`.
    """
    with watched_transaction():
        with connection.cursor() as cursor:
            cursor.execute(_RAISE_REVISION, [scope is Scope.ANYTHING])
            edit = Change(actor, cursor.fetchone()[0], approval)
        with import_string(_CHECKPOINT)(edit):
            yield edit
            follow_groups(edit.revision)
        AuditRecord.objects.bulk_create(edit.records, batch_size=500)


def require_revision(skill: Skill, expected: int | None) -> None:
    """Refuse a write that was based on another revision of the skill. With None, any revision will do."""
    if expected not in (None, skill.revision):
        raise Stale.of(skill.name)


def start_epoch() -> None:
    """Make every worker reload everything, which it must after a restore."""
    with change(SYSTEM) as edit:
        Store.objects.update(epoch=F("revision"))
        edit.record("store.restore")
