"""Starts the product's commands from a process that has the product loaded, which saves most of each start."""

import gc
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile

import django
from django.contrib.auth.hashers import PBKDF2PasswordHasher

# A real hash takes a third of a second. This holds in the tests' own process and its forks, and in no other command.
PBKDF2PasswordHasher.iterations = 1
multiprocessing.set_forkserver_preload([__name__, "tests.harness.preloaded"])


class Fork:
    """Calls `function(*args)` in a new process, and offers what the tests use of `subprocess.Popen`.

    `stdout` and `stderr` are the paths of files to append to. Unless it is `preloaded`, it is a new interpreter.
    """

    def __init__(self, function, *args, env, cwd, stdout=None, stderr=None, preloaded=True):
        context = multiprocessing.get_context("forkserver" if preloaded else "spawn")
        self._process = context.Process(target=_enter, args=[function, args, env, cwd, stdout, stderr, preloaded])
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(f"Process {self.pid}", timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def run_script(path, *arguments):
    sys.argv = [path, *arguments]
    sys.path.insert(0, os.path.dirname(path))
    runpy.run_path(path, run_name="__main__")


def run(function, *args, env, cwd, timeout=300):
    """Like `subprocess.run` with its output captured as text."""
    with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
        process = Fork(function, *args, env=env, cwd=cwd, stdout=stdout.name, stderr=stderr.name)
        try:
            return subprocess.CompletedProcess(args, process.wait(timeout), stdout.read(), stderr.read())
        finally:
            process.kill()


def _enter(function, args, env, cwd, stdout, stderr, preloaded):
    if preloaded:
        from tests.harness.preloaded import set_up_with_own_settings

        django.setup = set_up_with_own_settings
    gc.freeze()  # The garbage collector would otherwise walk the loaded modules again and again.
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for path, stream in ((stdout, sys.stdout), (stderr, sys.stderr)):
        if path:
            with open(path, "a") as file:
                os.dup2(file.fileno(), stream.fileno())
    function(*args)
