"""How long calls are kept, and removing them."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pydantic import Field

from agents_app.call_log import queries
from agents_app.call_log.ids import first_id
from agents_app.call_log.statistics import rollups
from agents_app.models import Attachment, Call, Pair
from agents_app.models.handovers import Handover
from agents_app.models.replays import ReplayedCall
from agents_app.models.rollups import MINUTE, Rollup
from agents_app.picks import audiences
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.changes.transaction import change
from skills_app.core.calls.vocabulary import Status
from skills_app.core.values.typed_input import Strict
from skills_app.models import Store
from skills_app.models.store import MIN_RETENTION_DAYS

MAX_RETENTION_DAYS = 3650
BATCH = 1000
# Rollups by the minute are needed only for the charts of the last day.
MINUTES_KEPT = timedelta(days=2)


class Retention(Strict):
    days: int = Field(ge=MIN_RETENTION_DAYS, le=MAX_RETENTION_DAYS, description="How long calls are kept.")


def days() -> int:
    return Store.objects.get().retention_days


def set_days(actor: Actor, retention: Retention) -> None:
    require(actor, Verb.CHANGE, Thing.RETENTION)
    with change(actor) as edit:
        edit.record_difference("retention.update", {"days": days()}, retention.model_dump())
        Store.objects.update(retention_days=retention.days)


def prune() -> int:
    """Remove the calls that are past retention. They are counted into the rollups first."""
    now = timezone.now()
    Rollup.objects.filter(seconds=MINUTE, start__lt=now - MINUTES_KEPT).delete()
    Handover.objects.filter(at__lt=now - timedelta(days=MIN_RETENTION_DAYS)).delete()
    Pair.objects.filter(at__lt=now - timedelta(days=days())).delete()  # Any that came after its call was erased.
    ReplayedCall.objects.filter(replay__created_at__lt=now - timedelta(days=days())).delete()
    Attachment.objects.filter(~Exists(Call.objects.filter(id=OuterRef("call")))).delete()  # Stored during an erasure.
    audiences.prune(unused_since=now - timedelta(days=days()))
    counted = rollups.roll_up()
    return remove(expired(days()).filter(id__lt=counted))


def expired(kept_days: int) -> QuerySet[Call]:
    """The calls that may be removed. An unknown or disputed action stays, with its workflow, until it is dealt with."""
    unresolved = Call.objects.filter(Q(status=Status.UNKNOWN) | Q(disputed=True)).values_list("id", flat=True)
    old = Call.objects.filter(id__lt=first_id(timezone.now() - timedelta(days=kept_days)))
    return old.exclude(id__in=queries.with_workflows(unresolved))


def remove(calls: QuerySet[Call]) -> int:
    """Delete these calls and their steps, in short transactions so that new calls never wait for long."""
    removed = 0
    rest = calls
    while batch := list(rest.order_by("id").values_list("id", flat=True)[:BATCH]):
        with transaction.atomic():
            removed += _remove_with_steps(batch)
        rest = calls.filter(id__gt=batch[-1])
    return removed


def _remove_with_steps(ids: Sequence[UUID]) -> int:
    steps = list(Call.objects.filter(parent__in=ids).values_list("id", flat=True))
    Pair.objects.filter(call__in=ids).delete()
    Attachment.objects.filter(call__in=ids).delete()
    removed = Call.objects.filter(id__in=ids).only("id").delete()[1].get(Call._meta.label, 0)
    return removed + (_remove_with_steps(steps) if steps else 0)
