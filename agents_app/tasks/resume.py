from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from agents_app.evaluations import trials
from agents_app.evaluations.improving import steps
from agents_app.evaluations.replay.running import unclaimed
from agents_app.models.evaluations import Evaluation
from agents_app.models.imports import Import
from agents_app.tasks.evaluations import queue_lanes
from agents_app.tasks.imports import run_import
from agents_app.tasks.improvements import run_improvement
from agents_app.tasks.replays import queue_replay

# Newer rows are left alone, because the request that made them may be about to queue their tasks.
_HEAD_START = timedelta(seconds=5)


@shared_task
def resume() -> None:
    """Queue the background work whose task was lost by a dead worker, the broker or a restore."""
    now = timezone.now()
    running = Evaluation.objects.filter(status=Evaluation.RUNNING, created_at__lt=now - _HEAD_START)
    for evaluation in running.exclude(trials__claimed_at__gt=now - trials.CLAIM_LIFETIME).only("id"):
        queue_lanes(evaluation)
    for replay in unclaimed().filter(created_at__lt=now - _HEAD_START):
        queue_replay(replay)
    for improvement in steps.unclaimed().filter(created_at__lt=now - _HEAD_START).only("id"):
        run_improvement.delay(improvement.id)
    for job in Import.objects.filter(status=Import.WAITING, updated_at__lt=now - _HEAD_START).only("id"):
        run_import.delay(str(job.id))
