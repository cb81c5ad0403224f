"""The ranker as a child process, for every command that ranks skills."""

from collections.abc import Iterator
from contextlib import contextmanager

from agents_app.routing.ranker.server import serve
from console.server.launcher.supervisor import Child
from console.server.postgres import database


def child() -> Child:
    return Child("ranker", serve, stops_last=True)


@contextmanager
def running() -> Iterator[None]:
    """A ranker for a command that has no supervisor, and must work when no server is running."""
    database.disconnect()  # Connections do not survive a fork.
    ranker = child()
    ranker.start()
    assert ranker.process
    try:
        yield
    finally:
        ranker.process.terminate()
        ranker.process.join()
