from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from console.server.launcher.first_admin import find_user
from console.shared.password_links import password_link
from skills_app.accounts import people
from skills_app.accounts.actor import SYSTEM


class Command(BaseCommand):
    help = "Print a one-time link for choosing a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--user", metavar="NAME", help="whose password (default: the first admin's)")

    def handle(self, *, user: str | None, **options: Any) -> None:
        self.stdout.write(password_link(people.allow_new_password(SYSTEM, find_user(user).username)))
