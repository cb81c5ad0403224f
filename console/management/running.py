"""Runs a command on this machine, with a running, migrated database."""

import gc
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from importlib.metadata import version

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import (
    BaseCommand,
    CommandError,
    execute_from_command_line,
    get_commands,
    load_command_class,
)
from django.db import DatabaseError

from console.server.configuration import environment
from console.terminal import parsing
from console.terminal.store import Failed

# Listed in this order by --help.
COMMANDS = (
    *("serve", "token", "reset-password", *parsing.COMMANDS),
    *("backup", "restore", "accept-key", "web", "worker", "scheduler"),
)
WITHOUT_DATABASE = {"check", "compilemessages", "makemessages", "makemigrations"}
WITH_ANY_KEY = {"accept-key", "backup", "restore"}
WITH_RANKER = {"eval"}


@contextmanager
def django_errors_as_failures() -> Iterator[None]:
    try:
        yield
    except (CommandError, ImproperlyConfigured, DatabaseError) as error:
        raise Failed(str(error), getattr(error, "returncode", 1)) from None


def run_locally(name: str, options: Namespace) -> int:
    """Run one of the commands of `console.terminal` on the local store."""
    _configure()
    _set_up()
    from console.management.local_store import LocalStore

    with _database(name), closing(LocalStore()) as store:
        return parsing.command(name).run(store, options)


def run_django_command(name: str, arguments: Sequence[str]) -> int:
    _configure()
    if name in ("--version", "version"):
        print(version("agent-skills-console"))
    elif name in ("--help", "-h", "help"):
        django.setup()
        print(_overview())
    elif name in WITHOUT_DATABASE or {"--help", "-h"} & set(arguments):
        del settings.DATABASES["default"]["OPTIONS"]["pool"]  # a pool would wait for a server that is not there
        execute_from_command_line(["agent-skills", name.replace("-", "_"), *arguments])
    else:
        _set_up()
        command = _load(name)
        parser = command.create_parser("agent-skills", name)
        parser.called_from_command_line = True  # A wrong argument then prints the usage, and exits with 2.
        options = vars(parser.parse_args(arguments))
        with _database(name):
            command.execute(*options.pop("args", ()), **options | {"skip_checks": True})
    return 0


def _configure() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    environment.forget_other_applications()


def _set_up() -> None:
    # Imports, migrations and running calls each hold many thousands of objects. At its default threshold, the garbage
    # collector would walk them far too often. It pauses all calls meanwhile, so it also takes the middle generation in
    # small portions, and everything only seldom.
    gc.set_threshold(20_000, 1, 50)
    environment.prepare_home()
    django.setup()
    gc.freeze()  # The loaded modules are never garbage, so even the collection at exit can skip them.


@contextmanager
def _database(name: str) -> Iterator[None]:
    from console.server.launcher import ranker
    from console.server.postgres import database

    with (
        database.available(check_key=name not in WITH_ANY_KEY),
        ranker.running() if name in WITH_RANKER else nullcontext(),
    ):
        yield


def _load(name: str) -> BaseCommand:
    module = name.replace("-", "_")
    if module not in get_commands():
        raise CommandError(f"There is no command called {name!r}.\n\n{_overview()}", returncode=2)
    return load_command_class(get_commands()[module], module)


def _overview() -> str:
    helps = {name: parsing.command(name).HELP if name in parsing.COMMANDS else _load(name).help for name in COMMANDS}
    lines = [f"  {name:<16}{text}" for name, text in helps.items()]
    return "\n".join(["Usage: agent-skills COMMAND [--help]", "", *lines])
