"""Feeds each rollout's new calls to its guard, and acts on what the guard and the ramp conclude."""

from dataclasses import asdict
from datetime import datetime, timedelta

from django.db.models import BigIntegerField, Exists, Func, OuterRef, Q, Value
from django.utils import timezone

from agents_app.models import Call, Rollout
from agents_app.releases import gate, ramp
from agents_app.releases.outcomes import SUBJECT, is_harm, rollout_calls
from agents_app.releases.rollouts import describe_rollout
from skills_app.accounts.actor import GUARD, RAMP
from skills_app.changes.transaction import Scope, change
from skills_app.core.calls.vocabulary import Status
from skills_app.core.guard.ceiling import CANDIDATE
from skills_app.core.guard.harm import Alarm, Guard
from skills_app.notifications.events import GUARD_ROLLBACK
from skills_app.notifications.outbox import notify

# A call's row is committed a little after the call finishes, and rows can be committed out of order. The guard stays
# this far behind the clock, so that it misses none.
READ_DELAY = timedelta(seconds=1)
MAX_CALLS_AT_ONCE = 20_000

# The guard's state is kept even after calls are erased, so it stores a hash of each subject and never the id.
_SUBJECT_HASH = Func(SUBJECT, Value(0), function="hashtextextended", output_field=BigIntegerField())


def watch_rollouts() -> None:
    until = timezone.now() - READ_DELAY
    new_calls = rollout_calls(Call.objects.all()).filter(
        skill=OuterRef("skill__name"), finished_at__gt=OuterRef("watched_until")
    )
    for rollout in Rollout.objects.filter(Exists(new_calls) | Q(ramp__isnull=False)).select_related("skill"):
        alarm, caught_up = _read_new_calls(rollout, until)
        if alarm and rollout.guard:
            _roll_back(rollout, alarm)
        elif caught_up and (progress := ramp.progress(rollout)) and progress.ready(until):
            _step_up(rollout, progress)


def _read_new_calls(rollout: Rollout, until: datetime) -> tuple[Alarm | None, bool]:
    """Gives the guard the calls that it has not seen. Returns its alarm, if any, and whether it has seen them all."""
    calls = rollout_calls(Call.objects.all()).filter(
        skill=rollout.skill.name, finished_at__gt=rollout.watched_until, finished_at__lte=until
    )
    calls = calls.order_by("finished_at")
    overflow = calls.values_list("finished_at", flat=True)[MAX_CALLS_AT_ONCE:].first()
    if overflow:
        calls, until = calls.filter(finished_at__lte=overflow), overflow
    rows = list(calls.values_list(_SUBJECT_HASH, "arm", "status", "error_code", "fault", "at"))
    if not rows:
        return None, True

    guard = Guard.from_data(rollout.watch["guard"]) if rollout.watch else Guard(100)
    # A new skill has no live version, so whatever its percentage, the candidate makes every call.
    guard.set_percent(rollout.percent if rollout.skill.live_id else 100)
    served = set(ramp.served_subjects(rollout))
    needed = rollout.ramp["subjects"] if rollout.ramp else 0
    alarm = None
    for subject, arm, status, error_code, fault, at in rows:
        if at < rollout.percent_since:  # The call began under an earlier percentage.
            continue
        if arm == CANDIDATE and status == Status.OK and len(served) < needed:
            served.add(subject)
        harm = is_harm(status, error_code)
        alarm = guard.observe(subject, arm, harm, harm and fault) or alarm
        if alarm and rollout.guard:
            # Save nothing, so that if the worker dies before the rollback, the next run raises the alarm again.
            return alarm, False

    rollout.watch = {
        "guard": guard.data(),
        "evidence": guard.evidence,
        "alarm": bool(alarm or rollout.watch.get("alarm")),
        "step": {"since": rollout.percent_since.timestamp(), "subjects": sorted(served)},
    }
    # If another worker has read these calls in the meantime, its result stands.
    unmoved = Rollout.objects.filter(id=rollout.id, watched_until=rollout.watched_until)
    unmoved.update(watch=rollout.watch, watched_until=until)
    return alarm, not overflow


def _roll_back(watched: Rollout, alarm: Alarm) -> None:
    with change(GUARD, Scope.SKILLS) as edit:
        # An operator may have ended or replaced it, or switched the guard off, since it was read.
        if rollout := Rollout.objects.filter(id=watched.id, guard=True).first():
            skill, before, evidence = rollout.skill, describe_rollout(rollout), asdict(alarm)
            notify(
                GUARD_ROLLBACK,
                {"skill": skill.name, "version": rollout.version.number, "percent": rollout.percent, **evidence},
            )
            edit.record(GUARD_ROLLBACK, skill=skill.name, before=before, after=evidence)
            rollout.delete()
            edit.save(skill)


def _step_up(watched: Rollout, progress: ramp.Progress) -> None:
    with change(RAMP, Scope.SKILLS) as edit:
        unchanged = Rollout.objects.filter(id=watched.id, percent_since=watched.percent_since, ramp=watched.ramp)
        if (rollout := unchanged.first()) and not gate.blocks_widening(rollout):
            before = describe_rollout(rollout)
            rollout.percent, rollout.percent_since = progress.next_percent, timezone.now()
            rollout.save(update_fields=["percent", "percent_since"])
            edit.save(rollout.skill)
            edit.record("rollout.set", skill=rollout.skill.name, before=before, after=describe_rollout(rollout))
