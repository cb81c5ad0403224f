from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.core.management import BaseCommand

from console.server.launcher.first_admin import find_user
from skills_app.accounts.actor import Actor
from skills_app.accounts.tokens import DEFAULT_DAYS, MAX_DAYS, issue_token
from skills_app.models import Role


def _days(text: str) -> int | None:
    if text == "never":
        return None
    if not (text.isdecimal() and 1 <= int(text) <= MAX_DAYS):
        raise ArgumentTypeError(f"give a number of days from 1 to {MAX_DAYS}, or never")
    return int(text)


class Command(BaseCommand):
    help = "Print a new token for the management API."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--user", metavar="NAME", help="whose token it is (default: the first admin's)")
        parser.add_argument("--name", default="command line", help="what the console calls it")
        parser.add_argument("--team", metavar="NAME", help="give it rights in this team only")
        parser.add_argument("--role", choices=Role.values, help="give it at most this role")
        parser.add_argument(
            "--expires-in-days",
            type=_days,
            default=DEFAULT_DAYS,
            metavar="DAYS",
            help="a number, or never (default: %(default)s)",
        )

    def handle(self, *, user: str | None, name: str, **options: Any) -> None:
        limits = {field: options[field] for field in ("team", "role", "expires_in_days")}
        _, secret = issue_token(Actor.command_line_as(find_user(user).username), name, **limits)
        self.stdout.write(secret)
