"""Runs Python on a server's store, without paying for Django's start each time.

One process sets Django up and forks for each piece of code, so that no piece sees what another imported or patched.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

import django

from tests.harness import forks


class Shell:
    def __init__(self, env, cwd, preloaded):
        self._one_at_a_time = threading.Lock()
        self._pipe, far_end = multiprocessing.Pipe()
        env = env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
        with far_end:
            self._process = forks.Fork(_serve, far_end, env=env, cwd=cwd, preloaded=preloaded)

    def run(self, code):
        with self._one_at_a_time:
            self._pipe.send(code)
            return subprocess.CompletedProcess(code, *self._pipe.recv())

    def close(self):
        self._process.kill()
        self._process.wait()
        self._pipe.close()


def _serve(pipe):
    django.setup()
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            pipe.send(_run(pipe.recv()))


def _run(code):
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        child = multiprocessing.get_context("fork").Process(target=_execute, args=[code, printed, errors])
        child.start()
        child.join(timeout=300)
        child.kill()
        printed.seek(0)
        errors.seek(0)
        return child.exitcode, printed.read(), errors.read()


def _execute(code, printed, errors):
    os.dup2(printed.fileno(), sys.stdout.fileno())
    os.dup2(errors.fileno(), sys.stderr.fileno())
    exec(code, {"__name__": "__main__"})
