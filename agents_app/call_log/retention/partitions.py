"""Divides a large log by time, so that retention can drop many calls at once. A small log stays in one partition.

The partitions always cover every id: the oldest has no lower bound, and the latest no upper one.
"""

import math
import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID, uuid4

from django.db import OperationalError, connection, transaction
from django.utils import timezone
from psycopg.errors import LockNotAvailable

from agents_app.call_log.ids import first_id
from agents_app.call_log.tables import CALLS, CLOSING, ENDED, LATEST, STOP_CLOSING

CLOSE_FROM_BYTES = 256 << 20
PACK_FROM_BYTES = 256 << 10
PER_RETENTION = 15
# Calls wait while a partition is changed, and also while that change waits for a slow reader. So the change gives up
# its wait quickly, and tries again after a pause.
LOCK_WAIT_MS, LOCK_ATTEMPTS, LOCK_PAUSE_S = 40, 120, 0.5

_KEPT = f"{CALLS}_kept_"


class Busy(Exception):
    """A long transaction is using the log."""


@dataclass(frozen=True)
class Partition:
    name: str
    lower: UUID | None
    upper: UUID | None

    @property
    def is_remnant(self) -> bool:
        """Whether it holds only the calls that had to be kept when older partitions were dropped."""
        return self.name.startswith(_KEPT)

    def covers(self, call_id: UUID) -> bool:
        return (self.lower is None or self.lower <= call_id) and (self.upper is None or call_id < self.upper)


def span(kept_days: int) -> timedelta:
    """How long a partition stays open once it is large. A call may outlive its retention by this much."""
    return timedelta(days=math.ceil(kept_days / PER_RETENTION))


def listed() -> list[Partition]:
    """Oldest first."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT relname, pg_get_expr(relpartbound, oid) FROM pg_class"
            " WHERE oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = %s::regclass)",
            [ENDED],
        )
        found = [Partition(name, *map(_id_in, re.findall(r"\((.*?)\)", bounds))) for name, bounds in cursor.fetchall()]
    return sorted(found, key=lambda partition: partition.lower or UUID(int=0))


def close_latest(kept_days: int) -> None:
    """Once the latest partition is large, give it an upper bound, and begin the next partition there.

    Postgres must know that no row lies past that bound. Validating a constraint proves it without holding up any call.
    If this is interrupted, the constraint is left behind. The next attempt drops it, and so does the log's writer if it
    ever refuses a call.
    """
    with schema_lock():
        lower, upper = listed()[-1].lower, first_id(timezone.now() + span(kept_days))
        if _value("SELECT pg_total_relation_size(%s)", LATEST) < CLOSE_FROM_BYTES or (lower and lower >= upper):
            return
        # A node whose clock was far ahead made such an id.
        if _value(f"SELECT EXISTS (SELECT FROM {LATEST} WHERE id >= %s)", upper):
            return
        within = f"deadline IS NULL AND {_between(lower, upper)}"
        with transaction.atomic():
            _lock([LATEST])
            _execute(STOP_CLOSING, f"ALTER TABLE {LATEST} ADD CONSTRAINT {CLOSING} CHECK ({within}) NOT VALID")
        _execute(f"ALTER TABLE {LATEST} VALIDATE CONSTRAINT {CLOSING}")
        closed, following = f"{CALLS}_until_{upper.hex[:15]}", f"{CALLS}_from_{upper.hex[:15]}"
        with transaction.atomic():
            _create(following)
            _lock([LATEST])
            _execute(
                f"ALTER TABLE {ENDED} DETACH PARTITION {LATEST}",
                _attach(LATEST, lower, upper),
                STOP_CLOSING,
                f"ALTER TABLE {LATEST} RENAME TO {closed}",
                f"ALTER TABLE {following} RENAME TO {LATEST}",
                _attach(LATEST, upper, None),
            )


def drop(neighbours: Sequence[Partition], kept: Collection[UUID]) -> None:
    """Replace these closed partitions with one that has only the `kept` calls and the unresolved ones.

    The caller must take the `schema_lock` before it chooses the partitions, and still hold it.
    """
    names, lower, upper = [each.name for each in neighbours], neighbours[0].lower, neighbours[-1].upper
    remnant = _KEPT + uuid4().hex[:15]
    with transaction.atomic():
        _create(remnant)
        _lock(names)
        with connection.cursor() as cursor:  # A late answer may have disputed a call since `kept` was read.
            cursor.execute(
                f"""
                INSERT INTO {remnant} SELECT * FROM {ENDED} WHERE {_between(lower, upper)} AND id = ANY(
                    %s::uuid[] || ARRAY(
                        SELECT id FROM {ENDED} WHERE {_between(lower, upper)} AND (status = 'unknown' OR disputed)
                    )
                )
                """,
                [list(kept)],
            )
        _execute(f"DROP TABLE {', '.join(names)}", _attach(remnant, lower, upper))


def pack_ended() -> None:
    """Rebuild, once, the indexes of each partition whose time is over. Inserts leave their pages half empty."""
    now = first_id(timezone.now())
    for partition in listed():
        is_over = partition.upper and partition.upper < now and not partition.is_remnant
        if is_over and not _value("SELECT obj_description(%s::regclass, 'pg_class') IS NOT NULL", partition.name):
            pack(partition.name)
            _execute(f"COMMENT ON TABLE {partition.name} IS 'packed'")


def pack(name: str) -> None:
    """Rebuild a partition's indexes while reads and writes go on.

    Invalid ones, from an interrupted attempt, are dropped.
    """
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT indexrelid::regclass::text, indisvalid FROM pg_index"
            " WHERE indrelid = %s::regclass AND (NOT indisvalid OR pg_relation_size(indexrelid) >= %s)",
            [name, PACK_FROM_BYTES],
        )
        indexes = cursor.fetchall()
    _execute(*(f"{'REINDEX' if is_valid else 'DROP'} INDEX CONCURRENTLY {index}" for index, is_valid in indexes))


def analyze_daily() -> None:
    """Autovacuum keeps statistics for each partition, but not for the log as a whole, which joins need."""
    if not _value("SELECT pg_stat_get_last_analyze_time(%s::regclass) > now() - interval '1 day'", CALLS):
        _execute(f"ANALYZE (SKIP_LOCKED) {CALLS}")


@contextmanager
def schema_lock() -> Iterator[None]:
    """Keeps backups, restores and upgrades out. A backup would miss rows that move to another partition meanwhile."""
    _execute("SELECT pg_advisory_lock(hashtext('schema'))")
    try:
        yield
    finally:
        _execute("SELECT pg_advisory_unlock(hashtext('schema'))")


def _lock(partitions: Sequence[str]) -> None:
    names = ", ".join(partitions)
    # This lock blocks only autovacuum, which then cancels itself.
    _execute(f"LOCK {names} IN SHARE UPDATE EXCLUSIVE MODE")
    for _ in range(LOCK_ATTEMPTS):
        try:
            with transaction.atomic():
                _execute(f"SET LOCAL lock_timeout = {LOCK_WAIT_MS}", f"LOCK ONLY {ENDED}, {names}")
                _execute("SET LOCAL lock_timeout = DEFAULT")
            return
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
        time.sleep(LOCK_PAUSE_S)
    raise Busy


def _create(name: str) -> None:
    _execute(f"CREATE TABLE {name} (LIKE {ENDED} INCLUDING ALL)")


def _attach(name: str, lower: UUID | None, upper: UUID | None) -> str:
    start, end = f"'{lower}'" if lower else "MINVALUE", f"'{upper}'" if upper else "MAXVALUE"
    return f"ALTER TABLE {ENDED} ATTACH PARTITION {name} FOR VALUES FROM ({start}) TO ({end})"


def _between(lower: UUID | None, upper: UUID | None) -> str:
    return f"id >= '{lower or UUID(int=0)}' AND id < '{upper}'"


def _id_in(bound: str) -> UUID | None:
    return None if bound in ("MINVALUE", "MAXVALUE") else UUID(bound.strip("'"))


def _execute(*statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def _value(query: str, parameter: str | UUID) -> int:
    with connection.cursor() as cursor:
        cursor.execute(query, [parameter])
        return cursor.fetchone()[0] or 0
