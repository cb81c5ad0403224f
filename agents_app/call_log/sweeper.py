"""Ends the calls that are past their deadline, and removes expired idempotency keys and temporary skills."""

from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from agents_app.call_log import expiry_spans, tables
from agents_app.call_log.ids import first_id
from agents_app.models import Attachment, Call, CallKey, Heartbeat, Memo, TemporarySkill
from agents_app.models.long_calls import LongCall
from agents_app.pipeline import errors
from agents_app.pipeline.logged_calls import settling
from skills_app.core.calls.lifecycle import Event, sources
from skills_app.core.calls.vocabulary import CallError, Status
from skills_app.core.definition.fields import LONG_S

KEY_LIFETIME = timedelta(days=7)
_BATCH = 5000


def sweep() -> None:
    overdue = Call.objects.filter(deadline__lt=Now())
    expired = _give_up(overdue, Status.DECLINED, errors.EXPIRED)
    _give_up(overdue.filter(is_action=True), Status.UNKNOWN, errors.INTERRUPTED_ACTION)
    _give_up(overdue.filter(is_action=False), Status.FAILED, errors.INTERRUPTED_QUERY)
    settling.follow_up_overdue()

    tables.vacuum_open_calls()

    expiry = first_id(timezone.now() - KEY_LIFETIME)
    still_open = Call.objects.filter(deadline__isnull=False, id__lt=expiry).values("id")
    keys = CallKey.objects.filter(call__lt=expiry).exclude(call__in=still_open)
    CallKey.objects.filter(key__in=keys.order_by("call").values("key")[:_BATCH]).delete()
    old = Call.objects.filter(id__lt=expiry, deadline=None)
    if ids := list(old.filter(sealed__isnull=False).order_by("id").values_list("id", flat=True)[:_BATCH]):
        old.filter(id__in=ids).update(sealed=None)
    Attachment.objects.filter(private=True, call__lt=expiry).delete()
    # A runner removes the rows of the long calls that it ends. These calls ended while no runner was up.
    LongCall.objects.filter(runner=None).exclude(
        call__in=Call.objects.filter(deadline__isnull=False).values("id")
    ).delete()
    Memo.objects.filter(expires_at__lt=Now()).delete()
    TemporarySkill.objects.filter(expires_at__lt=Now()).delete()
    Heartbeat.objects.update_or_create({"at": timezone.now()}, id=1)
    expiry_spans.send(expired)


def expire_held() -> None:
    """Expire every held call. After a restore, any of them may have been approved and run since the backup."""
    _give_up(Call.objects.all(), Status.DECLINED, errors.EXPIRED)


def drop_long_calls() -> None:
    """Have the next sweep end every long call. After a restore, one may have gone further than its checkpoint says."""
    LongCall.objects.all().delete()
    far_off = timezone.now() + timedelta(seconds=LONG_S)
    Call.objects.filter(status=Status.RUNNING, deadline__gt=far_off).update(deadline=Now())


def _give_up(calls: QuerySet[Call], status: Status, error: CallError) -> list[UUID]:
    """Give the calls this status, where the lifecycle allows it for a call that got no answer. Returns their ids."""
    unanswered = calls.filter(deadline__isnull=False, status__in=sources(Event.SILENCE, status))

    def end() -> list[UUID]:
        ids = list(unanswered.select_for_update().order_by("id").values_list("id", flat=True))
        unanswered.filter(id__in=ids).update(
            status=status,
            error_code=error.code,
            error=error.body(),
            fault=status != Status.DECLINED,
            presumed=status != Status.DECLINED,
            deadline=None,
            finished_at=Now(),
        )
        return ids

    return tables.following_moves(end)
