"""How long calls are kept, and removing them."""

import logging
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from pydantic import Field

from agents_app.call_log import queries
from agents_app.call_log.ids import first_id
from agents_app.call_log.retention import partitions
from agents_app.call_log.statistics import compaction, rollups
from agents_app.call_log.tables import following_moves
from agents_app.models import Attachment, Call, CallKey, Pair
from agents_app.models.handovers import Handover
from agents_app.models.long_calls import LongCall
from agents_app.models.replays import ReplayedCall
from agents_app.picks import audiences
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, require
from skills_app.changes.transaction import change
from skills_app.core.calls.vocabulary import Status
from skills_app.core.values.typed_input import Strict
from skills_app.models import Store
from skills_app.models.store import MIN_RETENTION_DAYS

logger = logging.getLogger(__name__)

MAX_RETENTION_DAYS = 3650
BATCH = 1000
# Before a partition is dropped, the calls that must stay are copied out of it, while new calls wait. A partition with
# more of them than this is not dropped.
MAX_COPIED = 2000


class Retention(Strict):
    days: int = Field(ge=MIN_RETENTION_DAYS, le=MAX_RETENTION_DAYS, description="How long calls are kept.")


def days() -> int:
    return Store.objects.get().retention_days


def set_days(actor: Actor, retention: Retention) -> None:
    require(actor, Verb.CHANGE, Thing.RETENTION)
    with change(actor) as edit:
        edit.record_difference("retention.update", {"days": days()}, retention.model_dump())
        Store.objects.update(retention_days=retention.days)


def prune() -> None:
    """Remove the calls that are past retention. They are counted into the rollups first."""
    now = timezone.now()
    Handover.objects.filter(at__lt=now - timedelta(days=MIN_RETENTION_DAYS)).delete()
    # A pair is normally deleted with its call. This removes any that was stored after its call was erased.
    Pair.objects.filter(at__lt=now - timedelta(days=days())).delete()
    ReplayedCall.objects.filter(replay__created_at__lt=now - timedelta(days=days())).delete()
    audiences.prune(unused_since=now - timedelta(days=days()))
    counted = rollups.roll_up()
    with partitions.schema_lock():  # A restore may bring back a longer retention, so it is read under the lock.
        _drop_expired(days(), counted)
    _delete_expired(days(), counted)
    # Remove the attachments of calls in dropped partitions, and any that were stored during an erasure.
    Attachment.objects.filter(~Exists(Call.objects.filter(id=OuterRef("call")))).delete()
    compaction.compact()
    try:
        partitions.close_latest(days())
    except partitions.Busy:
        logger.warning("A long transaction kept the call log from beginning a new partition")
    partitions.pack_ended()
    partitions.analyze_daily()


def expired(kept_days: int) -> QuerySet[Call]:
    """The calls that may be removed."""
    cutoff = first_id(timezone.now() - timedelta(days=kept_days))
    return Call.objects.filter(id__lt=cutoff).exclude(id__in=_unresolved(cutoff))


def _unresolved(before: UUID) -> set[UUID]:
    """An action that is unknown, disputed or still open stays, with its workflow, until it is dealt with."""
    doubtful = Call.objects.filter(Q(status=Status.UNKNOWN) | Q(disputed=True)).values_list("id", flat=True)
    still_open = Call.objects.filter(deadline__isnull=False, id__lt=before).values_list("id", flat=True)
    return queries.with_workflows({*doubtful, *still_open})


def _delete_expired(kept_days: int, counted: UUID) -> None:
    """Delete expired calls one by one, except those of a partition that will soon be dropped."""
    expiry = timezone.now() - timedelta(days=kept_days)
    cutoff, soon = min(first_id(expiry), counted), first_id(expiry + partitions.span(kept_days))
    closed = [each for each in partitions.listed() if not each.is_remnant]
    waiting = [each.lower or UUID(int=0) for each in closed if each.upper and cutoff < each.upper <= soon]
    remove(expired(kept_days).filter(id__lt=min([cutoff, *waiting])))


def _drop_expired(kept_days: int, counted: UUID) -> None:
    cutoff = min(first_id(timezone.now() - timedelta(days=kept_days)), counted)
    over = [each for each in partitions.listed() if each.upper and each.upper <= cutoff]
    if not over or not (end := over[-1].upper):
        return
    unresolved = _unresolved(end)
    remove(Call.objects.filter(parent__lt=end, id__gte=end).exclude(id__in=unresolved))
    for model in (LongCall, Pair, ReplayedCall):
        model.objects.filter(call__lt=end).exclude(call__in=unresolved).delete()
    try:
        for neighbours, kept in _runs_to_drop(over, unresolved):
            is_done = len(neighbours) == 1 and neighbours[0].is_remnant
            if len(kept) <= MAX_COPIED and not is_done:
                partitions.drop(neighbours, kept)
    except partitions.Busy:
        logger.warning("A long transaction kept old calls from being dropped, so they are deleted one by one")


def _runs_to_drop(
    over: Sequence[partitions.Partition], unresolved: set[UUID]
) -> Iterator[tuple[list[partitions.Partition], list[UUID]]]:
    """Runs of adjacent partitions to drop together, each with its calls that must stay.

    A partition with more than `MAX_COPIED` such calls is a run by itself, so that it does not keep the others from
    being dropped.
    """
    neighbours: list[partitions.Partition] = []
    kept: list[UUID] = []
    for partition in over:
        own = list(filter(partition.covers, unresolved))
        if neighbours and len(kept) + len(own) > MAX_COPIED:
            yield neighbours, kept
            neighbours, kept = [], []
        neighbours.append(partition)
        kept += own
    yield neighbours, kept


def remove(calls: QuerySet[Call]) -> int:
    """Delete these calls and their steps, in short transactions so that new calls never wait for long."""
    removed = 0
    rest = calls
    while batch := list(rest.order_by("id").values_list("id", flat=True)[:BATCH]):
        removed += following_moves(partial(_remove_with_steps, batch))
        rest = calls.filter(id__gt=batch[-1])
    return removed


def _remove_with_steps(ids: Sequence[UUID]) -> int:
    steps = list(Call.objects.filter(parent__in=ids).values_list("id", flat=True))
    Pair.objects.filter(call__in=ids).delete()
    Attachment.objects.filter(call__in=ids).delete()
    LongCall.objects.filter(call__in=ids).delete()
    CallKey.objects.filter(call__in=ids).delete()
    removed = Call.objects.filter(id__in=ids).only("id").delete()[1].get(Call._meta.label, 0)
    return removed + (_remove_with_steps(steps) if steps else 0)
