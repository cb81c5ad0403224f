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

import django


class Shell:
    def __init__(self, root, env):
        env = env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen([sys.executable, "-m", __name__], cwd=root, env=env, **pipes)
        self._one_at_a_time = threading.Lock()

    def run(self, code):
        """What the code printed."""
        with self._one_at_a_time:
            print(json.dumps(code), file=self._process.stdin, flush=True)
            status, printed, errors = json.loads(self._process.stdout.readline())
        assert status == 0, f"{code}\nended with {status}:\n{printed}{errors}"
        return printed

    def close(self):
        self._process.kill()
        self._process.communicate()


def _execute(code, printed, errors):
    os.dup2(printed.fileno(), sys.stdout.fileno())
    os.dup2(errors.fileno(), sys.stderr.fileno())
    exec(code, {"__name__": "__main__"})


def _serve():
    django.setup()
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
    _serve()
