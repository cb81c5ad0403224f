"""Sends questions to the ranker's process."""

import asyncio
import pickle
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from agents_app.routing.index.documents import Document
from agents_app.routing.ranker.questions import ModelStatus, Question
from agents_app.routing.ranker.server import address, initial_status
from skills_app.core.errors import Unavailable
from skills_app.core.text import Text

RESTART_WAIT_S = 30
ANSWER_TIMEOUT_S = 280

T = TypeVar("T")

# A pool of its own, so that a slow index never uses up the threads that calls and snapshots need.
_threads = ThreadPoolExecutor(16, "routing")


async def in_thread(work: Callable[[], T]) -> T:
    """Run code that waits for the ranker, without holding up the event loop."""
    return await asyncio.get_running_loop().run_in_executor(_threads, work)


def ask(question: Question, documents: Sequence[Document]) -> Any:
    """The ranker's answer. `documents` are sent only if the ranker does not have them yet.

    A question changes nothing, so it is asked once more if the ranker dies before it answers.
    """
    for _attempt in range(2):
        try:
            answer = _exchange(_connect_when_ready(), question)
            return answer or _exchange(_connect_when_ready(), replace(question, documents=documents))
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            continue
        except TimeoutError:
            break
    raise Unavailable(Text("The ranker does not answer. The server's log says why."))


def model_status() -> ModelStatus:
    """The state of the embedding model. Asking for it never loads or downloads the model."""
    try:
        status: ModelStatus = _exchange(_connect(), None)
    except (OSError, EOFError):  # The ranker is restarting, and will have nothing loaded.
        return initial_status()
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
    connection.settimeout(ANSWER_TIMEOUT_S)
    return connection


def _connect_when_ready() -> socket.socket:
    """Wait while the launcher starts the ranker, or replaces one that died."""
    deadline = time.monotonic() + RESTART_WAIT_S
    while time.monotonic() < deadline:
        try:
            return _connect()
        except (FileNotFoundError, ConnectionRefusedError):
            time.sleep(0.05)
    raise TimeoutError
