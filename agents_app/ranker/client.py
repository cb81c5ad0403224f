"""Asks the ranker, and starts it when nobody has."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from django.conf import settings

from agents_app.ranker.questions import ModelStatus, Question
from skills_app.core.errors import Unavailable
from skills_app.core.text import Text
from skills_app.routing.documents import Document

START_S = 60
ANSWER_S = 280
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",  # It would print each retry in a format of its own.
}

T = TypeVar("T")

# Its own threads, so that waiting for an index never takes those that calls and snapshots need.
_threads = ThreadPoolExecutor(16, "selection")
_starting = threading.Lock()
_started: subprocess.Popen[bytes] | None = None


def address() -> str:
    """In a folder that only this user can enter, which is why pickles may be trusted over it."""
    return str(settings.RUN_DIR / "ranker")


async def off_loop(work: Callable[[], T]) -> T:
    """Run code that asks the ranker, which blocks."""
    return await asyncio.get_running_loop().run_in_executor(_threads, work)


def ask(question: Question, documents: Sequence[Document]) -> Any:
    """Questions change nothing, so one that the ranker died over is asked again."""
    for _attempt in range(2):
        try:
            return _exchange(_reach(), question) or _exchange(_reach(), replace(question, documents=documents))
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            continue
        except TimeoutError:
            break
    raise Unavailable(Text("The ranker does not answer. The server's log says why."))


def model_status() -> ModelStatus:
    """Starts nothing, so that looking at the status downloads no model."""
    try:
        status: ModelStatus = _exchange(_connect(), None)
    except (OSError, EOFError):
        return ModelStatus(settings.EMBEDDINGS, "off" if settings.EMBEDDINGS == "off" else "idle")
    return status


def _exchange(connection: socket.socket, question: Question | None) -> Any:
    with connection, connection.makefile("rb") as answers:
        connection.sendall(pickle.dumps(question))
        return pickle.load(answers)


def _connect() -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(address())
    except OSError:
        connection.close()
        raise
    connection.settimeout(ANSWER_S)
    return connection


def _reach() -> socket.socket:
    deadline = time.monotonic() + START_S
    while time.monotonic() < deadline:
        try:
            return _connect()
        except (FileNotFoundError, ConnectionRefusedError):
            _start()
            time.sleep(0.05)
    raise TimeoutError


def _start() -> None:
    """Of several that start at once, one serves. Each ends with its parent, when its standard input closes."""
    global _started
    with _starting:
        if _started is None or _started.poll() is not None:
            _started = subprocess.Popen(
                [sys.executable, "-P", "-m", "agents_app.ranker", address()],
                env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
            )
