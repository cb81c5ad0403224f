from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.celery import THREADS
from console.server.launcher import background, serving
from console.server.launcher.supervisor import Child


class Command(BaseCommand):
    help = "Run everything: the database, the web workers and the background jobs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        serving.add_options(parser)
        parser.add_argument("--demo", action="store_true", help="add an example shop, its skills and some traffic")

    def handle(self, *, host: str, port: int, workers: int, demo: bool, **options: Any) -> None:
        serving.serve(host, port, workers, others=_background, demo=demo)


def _background() -> list[Child]:
    return [*background.workers(list(THREADS)), background.scheduler()]
