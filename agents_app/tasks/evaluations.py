from collections.abc import Mapping
from typing import Any

from celery import shared_task
from django.db import DatabaseError

from agents_app.evaluations import runs, trials
from agents_app.models.evaluations import Evaluation
from agents_app.tasks.replays import queue_replay
from skills_app.accounts.actor import Actor


@shared_task(acks_late=True, autoretry_for=(DatabaseError,), retry_backoff=True, max_retries=12)
def run_trial(evaluation_id: int) -> None:
    """Each task queues the next, so that a large evaluation never fills the queue ahead of a small one."""
    if trials.run_next(evaluation_id):
        run_trial.delay(evaluation_id)


def start_evaluation(actor: Actor, name: str, data: Mapping[str, Any]) -> Evaluation:
    evaluation = runs.create_evaluation(actor, name, data)
    queue_replay(evaluation.replay)
    queue_lanes(evaluation)
    return evaluation


def queue_lanes(evaluation: Evaluation) -> None:
    for _ in range(trials.LANES):
        run_trial.delay(evaluation.id)
