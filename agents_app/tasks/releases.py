from celery import shared_task

from agents_app.approvals.notices import announce_waiting
from agents_app.models import Rollout
from agents_app.releases.guard import watch_rollouts
from agents_app.releases.picking import watch_picking
from agents_app.watch.alerts import check_skills
from agents_app.watch.published import watch_publishes
from agents_app.watch.unknown_actions import announce_unknown
from skills_app.notifications.delivery import deliver_due


@shared_task
def guard() -> None:
    if not Rollout.objects.exists():  # This runs every second, and the queries below are slow to build.
        return
    watch_picking()  # This comes first, since it may stop a ramp from stepping up.
    watch_rollouts()


@shared_task
def watch() -> None:
    watch_publishes()
    check_skills()
    announce_unknown()


@shared_task
def deliver_notifications() -> None:
    announce_waiting()
    deliver_due()
