"""What the demo remembers between starts, in the data folder."""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from django.conf import settings


def folder() -> Path:
    path = Path(settings.HOME) / "demo"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@dataclass
class State:
    """The store keeps only hashes of agent keys, and the demo needs its own keys to make calls."""

    keys: dict[str, str] = field(default_factory=dict)
    port: int = 0

    @classmethod
    def load(cls) -> "State":
        path = folder() / "state.json"
        return cls(**json.loads(path.read_text())) if path.exists() else cls()

    def save(self) -> None:
        draft = folder() / "state.new"
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(folder() / "state.json")


@contextmanager
def announce_ready() -> Iterator[None]:
    """Show that the demo is ready by holding a lock. Unlike a marker file, it goes away if the process is killed."""
    with (folder() / "ready.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def wait_until_ready(seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with (folder() / "ready.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        time.sleep(0.1)
    return False
