"""The commands of `console.terminal`, run in the test's own process."""

import io
from contextlib import redirect_stdout
from typing import NamedTuple

from console.terminal import parsing


class Done(NamedTuple):
    status: int
    output: str


def run_command(name, *arguments, store=None):
    """It works on the in-process store unless another is given. A failure is raised."""
    from console.management.local_store import LocalStore

    with redirect_stdout(io.StringIO()) as printed:
        status = parsing.command(name).run(store or LocalStore(), parsing.parse(name, list(map(str, arguments))))
    return Done(status, printed.getvalue())
