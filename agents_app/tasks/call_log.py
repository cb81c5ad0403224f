from celery import shared_task

from agents_app.call_log import retention, rollups


@shared_task
def roll_up() -> None:
    rollups.roll_up()


@shared_task
def prune() -> None:
    retention.prune()
