"""The `agent-skills` command. Django is loaded only for work on the local store, so remote commands start quickly."""

import signal
import sys
import traceback
from io import TextIOWrapper
from typing import cast

from console.terminal import parsing
from console.terminal.store import Failed
from skills_app.core.errors import Refusal

# For `eval`, status 1 means a regression. Other failures exit with 2, so that CI can tell them apart.
FAILURE_STATUS = {"eval": 2}


def main() -> None:
    # SIGTERM becomes an exception, so that a command that is told to stop still shuts down embedded Postgres.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # a name must not crash an ASCII terminal
    failure = FAILURE_STATUS.get("".join(sys.argv[1:2]), 1)
    try:
        status = _run(*sys.argv[1:])
    except (Failed, OSError, Refusal) as error:
        has_advice = isinstance(error, Refusal) and error.action is not type(error).action
        print(f"agent-skills: {error}", *([cast(Refusal, error).action] if has_advice else []), file=sys.stderr)
        status = max(getattr(error, "returncode", 1), failure)
    except Exception:
        traceback.print_exc()
        status = failure
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    if status:
        sys.exit(status)


def _run(name: str = "--help", *arguments: str) -> int:
    if name == "help" and arguments:
        return _run(arguments[0], "--help")
    options = parsing.parse(name, arguments) if name in parsing.COMMANDS else None
    if options is not None:
        from console.terminal.remote import RemoteStore

        if store := RemoteStore.from_environment(insist=name in ("plan", "apply", "key")):
            return parsing.command(name).run(store, options)
    from console.management import running

    with running.django_errors_as_failures():
        return running.run_django_command(name, arguments) if options is None else running.run_locally(name, options)
