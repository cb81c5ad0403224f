"""Says how an upgrade of the database is going, if it takes long enough for someone to wonder."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

EVERY_S = 3.0

_APPLIED = "SELECT count(*) FROM django_migrations"
_INDEXING = """
    SELECT 100 * blocks_done / blocks_total FROM pg_stat_progress_create_index
    WHERE datname = current_database() AND blocks_total > 0
"""


@contextmanager
def shown(session: psycopg.Connection, applied: int, steps: int) -> Iterator[None]:
    """Print progress while the block migrates the database.

    `session` must be idle. The database has had `applied` migrations, and needs `steps` more.
    """
    done, began, has_reported = threading.Event(), time.monotonic(), threading.Event()

    def report() -> None:
        while not done.wait(EVERY_S):
            if not has_reported.is_set():
                _say("Upgrading the database. It is safe to stop this: the next start goes on from the same step.")
                has_reported.set()
            with suppress(psycopg.Error):  # The upgrade itself reports a database that is away.
                step = min(steps, 1 + sum(count for (count,) in session.execute(_APPLIED)) - applied)
                index = "".join(f", {percent}% of an index" for (percent,) in session.execute(_INDEXING))
                _say(f"  Step {step} of {steps}{index}, after {time.monotonic() - began:.0f} s")

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        done.set()
        reporter.join()
    if has_reported.is_set():
        _say("The database is upgraded.")


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
