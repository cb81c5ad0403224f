from collections.abc import Mapping
from typing import Any

from celery import shared_task
from django.db import DatabaseError

from agents_app.evaluations.improving import runs, steps
from agents_app.models.improvements import Improvement
from skills_app.accounts.actor import Actor


@shared_task(acks_late=True, autoretry_for=(DatabaseError,), retry_backoff=True, max_retries=12)
def run_improvement(improvement_id: int) -> None:
    """Each step queues the next, so that other slow tasks get their turn in between."""
    if steps.run_next(improvement_id):
        run_improvement.delay(improvement_id)


def start_improvement(actor: Actor, name: str, data: Mapping[str, Any]) -> Improvement:
    improvement = runs.create_improvement(actor, name, data)
    run_improvement.delay(improvement.id)
    return improvement
