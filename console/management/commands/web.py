from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.server.launcher import serving


class Command(BaseCommand):
    help = "Run only the web workers: the console and both APIs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        serving.add_options(parser)

    def handle(self, *, host: str, port: int, workers: int, **options: Any) -> None:
        serving.serve(host, port, workers)
