"""Finds a command, and reads its arguments."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

_MODULES = {"plan": "plan", "apply": "apply", "import": "import_", "export": "export", "eval": "eval", "key": "key"}
COMMANDS = tuple(_MODULES)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse exits with 2, but from `plan` that means "there are changes", which a CI job would let pass."""
        self.print_usage(sys.stderr)
        self.exit(1 if self.prog.endswith(("plan", "apply")) else 2, f"{self.prog}: error: {message}\n")


def command(name: str) -> ModuleType:
    return import_module(f"console.terminal.commands.{_MODULES[name]}")


def parse(name: str, arguments: Sequence[str]) -> Namespace:
    parser = _Parser(f"agent-skills {name}", description=command(name).HELP)
    command(name).add_arguments(parser)
    return parser.parse_args(arguments)
