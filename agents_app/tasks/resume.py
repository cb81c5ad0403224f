from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from agents_app.evaluations import trials
from agents_app.models.evaluations import Evaluation
from agents_app.models.imports import Import
from agents_app.tasks.evaluations import queue_lanes
from agents_app.tasks.imports import run_import

# Time for whoever made the row to queue its tasks.
_HEAD_START = timedelta(seconds=5)


@shared_task
def resume() -> None:
    """Queue again the work that has no task: its worker died, the broker lost it, or a backup was restored."""
    now = timezone.now()
    running = Evaluation.objects.filter(status=Evaluation.RUNNING, created_at__lt=now - _HEAD_START)
    for evaluation in running.exclude(trials__claimed_at__gt=now - trials.CLAIM_LIFETIME).only("id"):
        queue_lanes(evaluation)
    for job in Import.objects.filter(status=Import.WAITING, updated_at__lt=now - _HEAD_START).only("id"):
        run_import.delay(str(job.id))
