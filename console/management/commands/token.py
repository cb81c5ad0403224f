from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.server.launcher.first_admin import find_user
from skills_app.accounts.actor import Actor
from skills_app.accounts.tokens import issue_token


class Command(BaseCommand):
    help = "Print a new token for the management API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--user", metavar="NAME", help="whose token it is (default: the first admin's)")
        parser.add_argument("--name", default="command line", help="what the console calls it")

    def handle(self, *, user: str | None, name: str, **options: Any) -> None:
        _, secret = issue_token(Actor.command_line_as(find_user(user).username), name)
        self.stdout.write(secret)
