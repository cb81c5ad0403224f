"""The ranker's process: it answers questions on a Unix socket, one for each connection."""

import fcntl
import os
import pickle
import socketserver
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

from agents_app.routing.ranker.questions import CONNECTION_PREFIX, ModelStatus, Question

if TYPE_CHECKING:
    from agents_app.routing.ranker.indexes import Indexes

# Libraries read these when they are first imported.
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",  # Otherwise the library prints each retry, in a format of its own.
}


def address() -> str:
    """The socket. Only this user can enter its folder, so the pickles that arrive on it can be trusted."""
    return str(settings.RUN_DIR / "ranker")


def initial_status() -> ModelStatus:
    """The state of the embedding model before any message has needed it."""
    model = settings.EMBEDDINGS
    if model == "off":
        return ModelStatus(model, "off")
    can_run = model.startswith(CONNECTION_PREFIX) or find_spec("onnxruntime") is not None
    return ModelStatus(model, "idle" if can_run else "unsupported")


def serve() -> None:
    """Answer questions until the process is stopped."""
    os.environ.update(ENVIRONMENT)
    sys.setswitchinterval(0.001)  # Building one agent's index then barely delays another agent's question.
    with open(f"{address()}.lock", "w") as lock:
        # `web` and `worker` each start a ranker. The second waits here, and takes over if the first one ends.
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(address()).unlink(missing_ok=True)
        _Server().serve_forever()


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(address(), _Handler)
        self._indexes: Indexes | None = None
        self._loading = threading.Lock()

    def answer(self, question: Question | None) -> object:
        """None asks for the model's status, which loads nothing."""
        if question is None:
            return self._indexes.model_status() if self._indexes else initial_status()
        with self._loading:
            if self._indexes is None:
                # Imported only now, so that numpy and the model take no memory on a server that never ranks.
                from agents_app.routing.ranker.indexes import Indexes

                self._indexes = Indexes(initial_status())
        return self._indexes.answer(question)


class _Handler(socketserver.StreamRequestHandler):
    server: _Server

    def handle(self) -> None:
        self.wfile.write(pickle.dumps(self.server.answer(pickle.load(self.rfile))))
