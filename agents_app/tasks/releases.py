from celery import shared_task

from agents_app.approvals.notices import announce_waiting
from agents_app.releases.guard import watch_rollouts
from skills_app.notifications.delivery import deliver_due


@shared_task
def guard() -> None:
    watch_rollouts()


@shared_task
def deliver_notifications() -> None:
    announce_waiting()
    deliver_due()
