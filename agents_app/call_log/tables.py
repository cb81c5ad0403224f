"""The tables that make up the call log. Queries name `CALLS`, and Postgres finds the rows.

    CALLS                by whether the call has a deadline
      OPEN               running, held, or waiting for its client. Small, and with almost no indexes
      ENDED              by id, and so by time. The indexes are defined here
        ...              closed partitions, which retention drops whole: see `retention.partitions`
        LATEST           has no upper bound, so every call has a place

Setting or clearing `deadline` moves a row between OPEN and ENDED.
"""

from collections.abc import Callable
from typing import TypeVar

from django.db import OperationalError, connection, transaction
from psycopg.errors import SerializationFailure

from agents_app.models import Call, CallKey

T = TypeVar("T")

CALLS = Call._meta.db_table
OPEN, ENDED, LATEST = f"{CALLS}_open", f"{CALLS}_ended", f"{CALLS}_latest"
KEYS = CallKey._meta.db_table

# The constraint that LATEST has for a moment, while it is being closed.
CLOSING = "call_closing"
STOP_CLOSING = f"ALTER TABLE {LATEST} DROP CONSTRAINT IF EXISTS {CLOSING}"

_RETRIES = 20
_VACUUM_AFTER_ROWS = 5000
_SHRINK_FROM_BYTES = 32 << 20


def following_moves(write: Callable[[], T]) -> T:
    """Run a write that locks, changes or deletes calls which may be ending at that moment.

    A call that ends moves to another partition, and Postgres then refuses the write. So it is tried again.
    """
    write = transaction.atomic(write)
    for _ in range(_RETRIES):
        try:
            return write()
        except OperationalError as error:
            if not isinstance(error.__cause__, SerializationFailure):
                raise
    return write()


def vacuum_open_calls() -> None:
    """Every call leaves a dead row in OPEN, and autovacuum comes only once a minute."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_get_dead_tuples(%s::regclass), pg_relation_size(%s)", [OPEN, OPEN])
        dead, size = cursor.fetchone()
        if dead > _VACUUM_AFTER_ROWS:  # Shrinking the file takes a lock for which calls wait.
            cursor.execute(f"VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE {size > _SHRINK_FROM_BYTES}) {OPEN}")
