"""A process for compiled code that may take too long or too much memory. The system kills it when it does.

Each heavy thread starts one when it first needs it. The process ends when it has been idle for a minute, or when its
worker does. Run as a module, this file is that process.
"""

import contextlib
import io
import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, cast

from skills_app.core.budget import MEMORY_BYTES, Budget, OverBudget, off_loop

IDLE_S = 60
# Rust aborts when it gets no more memory.
_ENDED_BY_A_LIMIT = (-signal.SIGPROF, -signal.SIGABRT, -signal.SIGSEGV, -signal.SIGKILL)


class _Own(threading.local):
    process: "subprocess.Popen[bytes] | None" = None


_own = _Own()


def isolate(budget: Budget, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result. It blocks, and charges the process's time to the budget. Raises `OverBudget`."""
    while True:
        was_running = _own.process is not None
        process = _own.process = _own.process or _start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((budget, function, arguments), process.stdin)
            process.stdin.flush()
            left, result = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            _own.process = None
            process.communicate()
            if process.returncode in _ENDED_BY_A_LIMIT:
                budget.seconds = 0
                raise OverBudget from None
            if was_running:
                continue  # It had ended for being idle.
            raise RuntimeError(f"The checking process ended with status {process.returncode}.") from None
        budget.seconds, budget.pattern_seconds = left.seconds, left.pattern_seconds
        if isinstance(result, Exception):
            raise result
        return result


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # An abort would fill the server's log with text that is not JSON.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _serve() -> None:
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit. There, only time is limited.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    requests, answers = cast("io.BufferedReader", sys.stdin.buffer), sys.stdout.buffer
    while select.select([requests], [], [], IDLE_S)[0] and requests.peek(1):
        budget, function, arguments = pickle.load(requests)
        signal.setitimer(signal.ITIMER_PROF, max(budget.seconds, 0.001))
        try:
            with off_loop(budget):
                result = function(*arguments)
        except MemoryError:
            os.abort()
        except Exception as error:
            result = error
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump((budget, result), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
