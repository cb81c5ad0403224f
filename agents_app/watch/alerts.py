"""Announces once that a skill has started failing, and once that it has recovered."""

from datetime import datetime, timedelta
from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db import connection, transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from agents_app.call_log import queries
from agents_app.call_log.ids import first_id
from agents_app.models import Alert, Call
from agents_app.releases.rollouts import rollout_of
from agents_app.watch.log import MISSING_CONTEXT, agents_calls, commonest_error, end_user
from skills_app.accounts.actor import GUARD
from skills_app.core.calls.vocabulary import Status
from skills_app.core.watch.failing import FEWEST_FAILURES, Ending, Seen, has_recovered, is_failing
from skills_app.models import AuditRecord, Skill, Version
from skills_app.notifications.events import SKILL_FAILING, SKILL_RECOVERED
from skills_app.notifications.outbox import notify

# Only a failure at most this old can start an alert, so old calls in the log start none.
FRESH = timedelta(minutes=1)
# Fresh failures are looked for among the latest calls of each status: at most this many, and at most this old.
MAX_FAILURES, LONGEST_CALL = 50_000, timedelta(minutes=15)
# A skill is judged by its latest calls: at most this many, and at most this old.
JUDGED_CALLS, JUDGED_FOR = 100, timedelta(days=7)
RELAPSE_WITHIN = timedelta(hours=6)
_FAILURES = (Status.FAILED, Status.UNKNOWN, Status.REJECTED)


def check_skills() -> None:
    now = timezone.now()
    fresh = _freshly_failed(now)
    suspects = Q(name__in=fresh) | Q(id__in=Alert.objects.filter(recovered_at=None).values("skill"))
    skills = Skill.objects.filter(suspects, enabled=True, archived=False)
    related = skills.select_related("alert", "live", "rollout__version")
    related = related.defer("live__data", "rollout__version__data", "rollout__watch")
    latest = _judged(OuterRef("name"), now - JUDGED_FOR)
    statuses, called_at = ArraySubquery(latest.values("status")[:JUDGED_CALLS]), Subquery(latest.values("at")[:1])
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL jit = off")  # With many partitions, compiling the query would take longest.
        found = list(related.annotate(statuses=statuses, called_at=called_at))
    for skill in found:
        if _may_have_changed(getattr(skill, "alert", None), skill.statuses, skill.called_at):
            _check(skill, now, has_fresh_failure=skill.name in fresh)


def version_to_restore(skill: Skill) -> int | None:
    """The version that was live before the present one."""
    earlier = skill.versions.filter(retired_at__isnull=False, number__lt=skill.live.number if skill.live else 0)
    return earlier.order_by("-retired_at").values_list("number", flat=True).first()


def _freshly_failed(now: datetime) -> set[str]:
    names: set[str] = set()
    for status in _FAILURES:
        latest = Call.objects.filter(status=status, id__gte=first_id(now - LONGEST_CALL)).order_by("-id")
        if oldest := latest.values_list("id", flat=True)[MAX_FAILURES:].first():
            latest = latest.filter(id__gt=oldest)
        fresh = latest.filter(version__gt=0, finished_at__gt=now - FRESH)
        names.update(fresh.order_by().values_list("skill", flat=True).distinct())
    return names


def _may_have_changed(alert: Alert | None, latest_statuses: list[str], called_at: datetime | None) -> bool:
    """Whether a skill is worth judging, which takes a query of its own. Most have only had a stray failure."""
    if alert and alert.recovered_at is None:
        return called_at is not None and called_at >= alert.since
    return sum(status != Status.OK for status in latest_statuses) >= FEWEST_FAILURES


def _check(skill: Skill, now: datetime, *, has_fresh_failure: bool) -> None:
    alert: Alert | None = getattr(skill, "alert", None)
    recovered_at = alert.recovered_at if alert else None
    calls = _latest_calls(skill, max(filter(None, (now - JUDGED_FOR, recovered_at))), now)
    rollout, may_have_recovered = rollout_of(skill), True
    for version in filter(None, (skill.live, rollout.version if rollout else None)):
        # Ignore what a version did before it was last taken out of service or rolled out.
        began = max(filter(None, (version.created_at, version.retired_at, version.tried_at)))
        own = {call: seen for call, seen in calls.items() if call.version == version.number and call.at >= began}
        latest = list(own.values())
        if is_failing(latest):
            may_have_recovered &= latest[0].ending is Ending.OK
            if has_fresh_failure:
                alert = _note_failing(skill, alert, version, own, now)
                break
    if alert and alert.recovered_at is None and may_have_recovered:
        since = [seen for call, seen in calls.items() if call.at >= alert.since]
        if has_recovered(since, (now - alert.seen_at).total_seconds(), alert.relapses):
            with transaction.atomic():
                Alert.objects.filter(id=alert.id).update(recovered_at=now)
                _announce(SKILL_RECOVERED, skill, {"version": skill.current.number})


def _judged(skill: str | OuterRef, since: datetime) -> QuerySet[Call]:
    """The calls that succeeded or failed, newest first. Those that asked the user or were declined are left out."""
    return agents_calls(skill, since).filter(status__in=(Status.OK, *_FAILURES), version__gt=0)


def _latest_calls(skill: Skill, since: datetime, now: datetime) -> dict[Call, Seen]:
    calls = _judged(skill.name, since).annotate(rescued_by=queries.rescued_by())
    columns = ("at", "version", "user", "conversation", "status", "fault", "error_code", "error")
    return {
        call: Seen(Ending.OK if call.rescued_by else _ending(call), (now - call.at).total_seconds(), end_user(call))
        for call in calls.only(*columns)[:JUDGED_CALLS]
    }


def _ending(call: Call) -> Ending:
    if call.status == Status.OK:
        return Ending.OK
    if call.fault or call.status == Status.UNKNOWN or call.error_code == MISSING_CONTEXT:
        return Ending.BROKEN
    return Ending.DENIED if call.status == Status.FAILED or call.error_code == "LOOP_DETECTED" else Ending.REFUSED


@transaction.atomic
def _note_failing(
    skill: Skill, alert: Alert | None, version: Version, calls: dict[Call, Seen], now: datetime
) -> Alert | None:
    failed = [call for call, seen in calls.items() if seen.ending is not Ending.OK]
    error, example = commonest_error(failed)
    found = {"version": version.number, "error": error}
    if alert and alert.recovered_at is None:
        alert.version, alert.error, alert.seen_at = version.number, error, max(alert.seen_at, failed[0].at)
        alert.save()
        return alert
    # The version may have been rolled back since the skill was read. If it still serves, the next check announces it.
    if not Skill.objects.select_for_update(no_key=True).filter(id=skill.id, revision=skill.revision).exists():
        return alert
    relapses = alert.relapses + 1 if alert and alert.recovered_at and now - alert.recovered_at < RELAPSE_WITHIN else 0
    begun = {"since": now, "seen_at": now, "recovered_at": None, "relapses": relapses}
    alert, _ = Alert.objects.update_or_create(found | begun, skill=skill)
    is_candidate = version != skill.live
    _announce(
        SKILL_FAILING,
        skill,
        found | {"failed": len(failed), "calls": len(calls)},
        candidate=is_candidate,
        call_id=str(example.id),
        roll_back_to=None if is_candidate else version_to_restore(skill),
    )
    return alert


def _announce(event: str, skill: Skill, facts: dict[str, Any], **links: Any) -> None:
    """This does not open a `change`, since nothing in the workers' snapshots has changed."""
    AuditRecord.objects.create(actor=GUARD.name, action=event, skill=skill.name, after=facts)
    notify(event, {"skill": skill.name, **facts, **links})
