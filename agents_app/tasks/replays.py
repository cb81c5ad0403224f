from collections.abc import Mapping
from typing import Any

from celery import shared_task
from django.db import DatabaseError

from agents_app.evaluations.replay import running, selectors, starting
from agents_app.models import Replay
from skills_app.accounts.actor import Actor
from skills_app.core.errors import Unavailable
from skills_app.models import Skill, Version


@shared_task(acks_late=True, autoretry_for=(DatabaseError, Unavailable), retry_backoff=True, max_retries=12)
def run_replay(replay_id: int) -> None:
    """Each task takes one turn and queues the next, so that a slow replay holds no worker for long."""
    if running.work_on(replay_id):
        run_replay.delay(replay_id)


def start_replay(actor: Actor, name: str, data: Mapping[str, Any]) -> Replay:
    replay = starting.create_replay(actor, name, data)
    queue_replay(replay)
    return replay


def current_replay(actor: Actor, skill: Skill, version: Version) -> Replay | None:
    """The replay to show beside a version. If one is due, this starts it."""
    queue_replay(starting.create_if_due(actor, skill, version))
    return selectors.latest_replay(actor, skill, version)


def queue_replay(replay: Replay | None) -> None:
    if replay and not replay.verdict:
        run_replay.delay(replay.id)
