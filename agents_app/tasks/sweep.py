from celery import shared_task

from agents_app.call_log import sweeper


@shared_task
def sweep() -> None:
    sweeper.sweep()
