"""Runs a reader's Python program in a process of its own, which has large libraries such as `openai` loaded already."""

import io
import os
import sys

from tests.harness import forks


def run_program(code, typed="", **variables):
    """What the program prints. It must succeed."""
    done = forks.run(_main, code, typed, env=os.environ | {"NO_PROXY": "127.0.0.1"} | variables, cwd=os.getcwd())
    assert done.returncode == 0, done.stderr
    return done.stdout


def _main(code, typed):
    sys.stdin = io.StringIO(typed)
    exec(code, {"__name__": "__main__"})
