"""The console's own scheduled job."""

from celery import shared_task

from console import submissions


@shared_task
def forget_submissions() -> None:
    submissions.forget_old()
