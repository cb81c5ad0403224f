"""How long calls are kept, and removing them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import Field

from agents_app.call_log import calls, rollups
from agents_app.call_log.ids import first_id
from agents_app.models import Call
from agents_app.models.handovers import Handover
from agents_app.models.rollups import ALL_SKILLS, MINUTE, Rollup
from skills_app.accounts.actor import Actor
from skills_app.changes.transaction import change
from skills_app.core.calls.vocabulary import Status
from skills_app.core.values.typed_input import Strict
from skills_app.models import Store
from skills_app.models.store import MIN_RETENTION_DAYS

MAX_RETENTION_DAYS = 3650
BATCH = 1000
# Only the charts of the last day read minutes.
MINUTES_KEPT = timedelta(days=2)


class Retention(Strict):
    days: int = Field(ge=MIN_RETENTION_DAYS, le=MAX_RETENTION_DAYS, description="How long calls are kept.")


def days() -> int:
    return Store.objects.get().retention_days


def set_days(actor: Actor, retention: Retention) -> None:
    with change(actor) as edit:
        edit.record_difference("retention.update", {"days": days()}, retention.model_dump())
        Store.objects.update(retention_days=retention.days)


def oldest_call() -> datetime | None:
    return Call.objects.order_by("id").values_list("at", flat=True).first()


def log_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_total_relation_size(%s)", [Call._meta.db_table])
        return int(cursor.fetchone()[0])


def prune() -> int:
    """Remove the calls past retention, none before it has been counted."""
    now = timezone.now()
    Rollup.objects.filter(skill=ALL_SKILLS, seconds=MINUTE, start__lt=now - MINUTES_KEPT).delete()
    Handover.objects.filter(at__lt=now - timedelta(days=MIN_RETENTION_DAYS)).delete()
    counted = rollups.roll_up()
    return remove(expired(days()).filter(id__lt=counted))


def expired(kept_days: int) -> QuerySet[Call]:
    """An action that is unknown or disputed stays, with its whole workflow, until an operator has dealt with it."""
    open_cases = Call.objects.filter(Q(status=Status.UNKNOWN) | Q(disputed=True)).values_list("id", flat=True)
    old = Call.objects.filter(id__lt=first_id(timezone.now() - timedelta(days=kept_days)))
    return old.exclude(id__in=calls.with_workflows(open_cases))


def remove(doomed: QuerySet[Call]) -> int:
    """Each batch is its own short transaction, so the log's writers never wait for long."""
    removed = 0
    rest = doomed
    while batch := list(rest.order_by("id").values_list("id", flat=True)[:BATCH]):
        with transaction.atomic():
            removed += _remove_with_steps(batch)
        rest = doomed.filter(id__gt=batch[-1])
    return removed


def _remove_with_steps(ids: Sequence[UUID]) -> int:
    steps = list(Call.objects.filter(parent__in=ids).values_list("id", flat=True))
    removed = Call.objects.filter(id__in=ids).only("id").delete()[1].get(Call._meta.label, 0)
    return removed + (_remove_with_steps(steps) if steps else 0)
