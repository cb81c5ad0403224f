"""The `agent-skills` command: Django's management commands, each given a running, migrated database."""

import os
import signal
import sys
import traceback
from contextlib import nullcontext
from importlib.metadata import version
from io import TextIOWrapper
from typing import cast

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
from skills_app.core.errors import Refusal

# Listed in this order by --help.
COMMANDS = (
    *("serve", "token", "reset-password", "import", "export", "eval"),
    *("backup", "restore", "accept-key", "web", "worker", "scheduler"),
)
WITHOUT_DATABASE = {"check", "compilemessages", "makemessages", "makemigrations"}
WITH_ANY_KEY = {"accept-key", "backup", "restore"}
# For `eval`, status 1 means a regression. Other failures exit with 2, so that CI can tell them apart.
FAILURE_STATUS = {"eval": 2}
WITH_RANKER = {"eval"}


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    environment.forget_other_applications()
    # SIGTERM becomes an exception, so that a command that is told to stop still shuts down embedded Postgres.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # a name must not crash an ASCII terminal
    failure = FAILURE_STATUS.get("".join(sys.argv[1:2]), 1)
    try:
        _run(*sys.argv[1:])
    except (CommandError, ImproperlyConfigured, DatabaseError, OSError, Refusal) as error:
        print(f"agent-skills: {error}", file=sys.stderr)
        sys.exit(max(getattr(error, "returncode", 1), failure))
    except Exception:
        traceback.print_exc()
        sys.exit(failure)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _run(name: str = "--help", *arguments: str) -> None:
    if name in ("--version", "version"):
        print(version("agent-skills-console"))
    elif name == "help" and arguments:
        _run(arguments[0], "--help")
    elif name in ("--help", "-h", "help"):
        django.setup()
        print(_overview())
    elif name in WITHOUT_DATABASE or {"--help", "-h"} & set(arguments):
        del settings.DATABASES["default"]["OPTIONS"]["pool"]  # a pool would wait for a server that is not there
        execute_from_command_line(["agent-skills", name.replace("-", "_"), *arguments])
    else:
        _run_with_database(name, list(arguments))


def _run_with_database(name: str, arguments: list[str]) -> None:
    environment.prepare_home()
    django.setup()
    from console.server.launcher import ranker
    from console.server.postgres import database

    command = _load(name)
    command._called_from_command_line = True  # type: ignore[attr-defined]
    options = vars(command.create_parser("agent-skills", name).parse_args(arguments))
    with (
        database.available(check_key=name not in WITH_ANY_KEY),
        ranker.running() if name in WITH_RANKER else nullcontext(),
    ):
        command.execute(*options.pop("args", ()), **options | {"skip_checks": True})


def _load(name: str) -> BaseCommand:
    module = name.replace("-", "_")
    if module not in get_commands():
        raise CommandError(f"There is no command called {name!r}.\n\n{_overview()}", returncode=2)
    return load_command_class(get_commands()[module], module)


def _overview() -> str:
    lines = [f"  {name:<16}{_load(name).help}" for name in COMMANDS]
    return "\n".join(["Usage: agent-skills COMMAND [--help]", "", *lines])
