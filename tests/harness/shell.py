"""Runs Python on a server's store, without paying for Django's start each time.

One process sets Django up and forks for each piece of code, so that no piece sees what another imported or patched.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from importlib import import_module

import django


class Shell:
    """Its process starts on first use. Code runs in `folder`."""

    def __init__(self, root, folder, env):
        self.root, self.folder, self.env = root, folder, env
        self.busy = threading.Lock()
        self._process = None

    def run(self, code):
        with self.busy:
            self._process = self._process or self._start()
            print(json.dumps(code), file=self._process.stdin, flush=True)
            return subprocess.CompletedProcess(code, *json.loads(self._process.stdout.readline()))

    def close(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _start(self):
        env = self.env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-m", __name__, self.folder], cwd=self.root, env=env, **pipes)


def _execute(code, printed, errors):
    os.dup2(printed.fileno(), sys.stdout.fileno())
    os.dup2(errors.fileno(), sys.stderr.fileno())
    exec(code, {"__name__": "__main__"})


def _serve(folder):
    django.setup()
    import_module("django.test")
    os.chdir(folder)
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
            child = multiprocessing.get_context("fork").Process(
                target=_execute, args=[json.loads(line), printed, errors]
            )
            child.start()
            child.join(timeout=300)
            child.kill()
            printed.seek(0)
            errors.seek(0)
            print(json.dumps([child.exitcode, printed.read(), errors.read()]), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
