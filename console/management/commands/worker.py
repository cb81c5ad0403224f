from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.celery import SLOW, THREADS
from console.server.launcher import background, ranker
from console.server.launcher.supervisor import Supervisor


class Command(BaseCommand):
    help = "Run only the background workers. The slow queue's also run long calls."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queue", choices=list(THREADS), help="work on this queue alone (default: both)")

    def handle(self, *, queue: str | None, **options: Any) -> None:
        queues = [queue] if queue else list(THREADS)
        children = background.workers(queues)
        if SLOW in queues:  # Evaluations run there, and they rank skills.
            children.append(ranker.child())
        Supervisor(children).run()
