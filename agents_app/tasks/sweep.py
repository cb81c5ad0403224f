from celery import shared_task

from agents_app import sweeper


@shared_task
def sweep() -> None:
    sweeper.sweep()
