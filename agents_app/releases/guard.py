"""Acts on what each rollout's guard and ramp conclude from its new calls."""

from dataclasses import asdict
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from agents_app.models import Rollout
from agents_app.releases import gate, ramp
from agents_app.releases.guard_input import Reading, has_news
from agents_app.releases.rollouts import describe_rollout
from skills_app.accounts.actor import GUARD, RAMP
from skills_app.changes.transaction import Scope, change
from skills_app.core.guard.vocabulary import Alarm
from skills_app.notifications.events import GUARD_ROLLBACK
from skills_app.notifications.outbox import notify

# A call's row is committed a little after the call finishes, and rows can be committed out of order. The guard saves
# its state only up to this long ago, so that it misses no call.
READ_DELAY = timedelta(seconds=1)
MAX_CALLS_AT_ONCE = 20_000
MAX_CALLS_IN_QUICK_CHECK = 2000


def watch_rollouts() -> None:
    until = timezone.now() - READ_DELAY
    for rollout in Rollout.objects.filter(has_news() | Q(ramp__isnull=False)).select_related("skill__live", "version"):
        watch(rollout, until)


def watch(rollout: Rollout, until: datetime) -> None:
    reading = Reading(rollout, until, MAX_CALLS_AT_ONCE)
    if reading.alarm and rollout.guard:
        # Save nothing, so that if the worker dies before the rollback, the next run raises the alarm again.
        _roll_back(rollout, reading.alarm)
        return
    if reading.has_news:
        _save(rollout, reading)
    if reading.caught_up and (progress := ramp.progress(rollout)) and progress.ready(until):
        _step_up(rollout, progress)


def quick_check(skill: str) -> None:
    """End the skill's rollout at once, if its newest calls raise the alarm. `watch` will still read and save them."""
    for rollout in Rollout.objects.filter(skill__name=skill, guard=True).select_related("skill__live", "version"):
        if alarm := Reading(rollout, timezone.now(), MAX_CALLS_IN_QUICK_CHECK).alarm:
            _roll_back(rollout, alarm)


def _save(rollout: Rollout, reading: Reading) -> None:
    rollout.watch = rollout.watch | {
        "guard": reading.guard.data(),
        "evidence": reading.guard.evidence.value,
        "suspects": reading.guard.suspects,
        "alarm": bool(reading.alarm or rollout.watch.get("alarm")),
        "neighbours_until": reading.neighbours_until,
        "step": reading.step.data(),
    }
    # If another worker has read these calls in the meantime, its result stands.
    unmoved = Rollout.objects.filter(id=rollout.id, watched_until=rollout.watched_until)
    unmoved.update(watch=rollout.watch, watched_until=reading.until)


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
