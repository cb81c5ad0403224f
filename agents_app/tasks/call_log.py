from celery import shared_task

from agents_app.call_log.retention import pruning
from agents_app.call_log.statistics import rollups
from agents_app.review import requests


@shared_task
def roll_up() -> None:
    rollups.roll_up()


@shared_task
def prune() -> None:
    requests.prune_closed(pruning.days())
    pruning.prune()
