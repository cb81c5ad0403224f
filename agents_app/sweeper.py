"""Ends the calls that nobody else will, and forgets what was kept only for a while."""

from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from agents_app.call_log.ids import first_id
from agents_app.models import Call, Heartbeat, TemporarySkill
from agents_app.pipeline import outcomes
from skills_app.core.call import CallError, Status

KEY_LIFETIME = timedelta(days=7)
_BATCH = 5000


def sweep() -> None:
    overdue = Call.objects.filter(deadline__lt=Now())
    _end(overdue.filter(status=Status.AWAITING_CONFIRMATION), Status.DECLINED, outcomes.EXPIRED)
    silent = overdue.filter(status__in=[Status.RUNNING, Status.READY])
    _end(silent.filter(is_action=True), Status.UNKNOWN, outcomes.INTERRUPTED_ACTION)
    _end(silent.filter(is_action=False), Status.FAILED, outcomes.INTERRUPTED_QUERY)

    kept = Call.objects.filter(sealed__isnull=False, id__lt=first_id(timezone.now() - KEY_LIFETIME), deadline=None)
    Call.objects.filter(id__in=kept.order_by("id").values("id")[:_BATCH]).update(
        sealed=None, key=None, fingerprint=None
    )
    TemporarySkill.objects.filter(expires_at__lt=Now()).delete()
    Heartbeat.objects.update_or_create({"at": timezone.now()}, id=1)


def expire_held() -> None:
    """After a restore: a call that was held at the time of the backup may have been approved and run since."""
    _end(Call.objects.filter(status=Status.AWAITING_CONFIRMATION), Status.DECLINED, outcomes.EXPIRED)


def _end(calls: QuerySet[Call], status: Status, error: CallError) -> None:
    calls.update(
        status=status,
        error_code=error.code,
        error=error.body(),
        fault=status != Status.DECLINED,
        deadline=None,
        finished_at=Now(),
    )
