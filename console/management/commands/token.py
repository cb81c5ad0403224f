from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.server.launcher.first_admin import find_user
from skills_app.accounts import people


class Command(BaseCommand):
    help = "Print a new token for the management API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--user", metavar="NAME", help="whose token it is (default: the first admin's)")
        parser.add_argument("--name", default="command line", help="what the console calls it")

    def handle(self, *, user: str | None, name: str, **options: Any) -> None:
        self.stdout.write(people.issue_token(find_user(user), name))
