"""Keeps a process that has stopped, or lost its network, from holding the lock that every write needs.

Postgres ends a session that is idle for `SILENT_S` inside such a transaction. A large write may compute for longer
than that between two statements, so a thread sends empty queries while its process lives, for up to `LONGEST_S`.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from django.db import connection, transaction
from psycopg.pq import TransactionStatus

from skills_app.models import Store

SILENT_S = 10.0
LONGEST_S = 600.0
_PINGS_PER_SILENCE = 5


@contextmanager
def watched_transaction() -> Iterator[None]:
    """Use it in place of `transaction.atomic` before taking a lock that others wait for."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL idle_in_transaction_session_timeout = {int(SILENT_S * 1000)}")
        ended = threading.Event()
        pinger = threading.Thread(target=_keep_alive, args=[connection.connection, ended], daemon=True)
        pinger.start()
        try:
            yield
        finally:
            ended.set()
            pinger.join()


def _keep_alive(session: psycopg.Connection[Any], ended: threading.Event) -> None:
    """psycopg lets threads share a session, and makes their statements take turns."""
    give_up_at = time.monotonic() + LONGEST_S
    while not ended.wait(SILENT_S / _PINGS_PER_SILENCE) and time.monotonic() < give_up_at:
        with suppress(psycopg.Error):  # The write meets the same error itself.
            if session.info.transaction_status is TransactionStatus.INTRANS:
                session.execute("SELECT", prepare=False)


@contextmanager
def writers_turn() -> Iterator[None]:
    """Take the write lock before a `change` begins, for code that must read before it decides whether to write.

    No other writer starts until the block ends.
    """
    with watched_transaction():
        Store.objects.select_for_update().get()
        yield
