"""Postgres for async code: plain queries that hold no thread, and a way to run ORM code in a thread."""

import asyncio
import contextlib
import shutil
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

import psycopg
from django import db
from django.conf import settings
from psycopg.pq import TransactionStatus
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

from agents_app.background import chores
from skills_app.core.errors import Unavailable
from skills_app.core.text import Text

P = ParamSpec("P")
T = TypeVar("T")
Parameters = Sequence[Any] | Mapping[str, Any]
Session = psycopg.AsyncConnection[DictRow]

PATIENCE_S = 10.0
# What the ORM raises when Postgres is away, or refuses all writes.
OUTAGES = (db.OperationalError, db.InternalError, db.InterfaceError)
_FULL_BELOW_BYTES = 16 << 20

_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "row_factory": dict_row,
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 10,
}


def disk_is_full(error: BaseException | None = None) -> bool:
    """Whether the database's disk is full.

    Postgres reports this in its error while it still runs. With no room for its write-ahead log it stops, and the cause
    can then be seen only for the embedded database.
    """
    if error and any(isinstance(each, psycopg.errors.DiskFull) for each in (error, error.__cause__)):
        return True
    with contextlib.suppress(OSError):
        return bool(settings.EMBEDDED_DATABASE) and shutil.disk_usage(settings.HOME).free < _FULL_BELOW_BYTES
    return False


def away(error: BaseException | None = None) -> Unavailable:
    if disk_is_full(error):
        return Unavailable(Text("The database's disk is full, so nothing was run."))
    return Unavailable(Text("The database cannot be reached, so nothing was run."))


async def connect() -> Session:
    """A session outside the pool, for LISTEN, locks or a steady stream of writes."""
    return await Session.connect(settings.DATABASE_CONNINFO, **_OPTIONS)


async def execute(
    cursor: psycopg.AsyncCursor[Any], sql: str, parameters: Parameters, prepare: bool | None = None
) -> None:
    """Run a statement, and again if Postgres undoes it because a call moved to another partition meanwhile."""
    while True:
        try:
            await cursor.execute(sql, parameters, prepare=prepare)
            return
        except psycopg.errors.SerializationFailure:
            if cursor.connection.info.transaction_status != TransactionStatus.IDLE:
                raise


async def fetch(session: Session, sql: str, parameters: Parameters = (), *, binary: bool = False) -> list[DictRow]:
    """With `binary`, Postgres sends bytes as they are. It otherwise spells them in hex, which is slow to read."""
    await execute(cursor := session.cursor(binary=binary), sql, parameters)
    return await cursor.fetchall() if cursor.description else []


async def in_time(work: Coroutine[Any, Any, T]) -> T:
    """Raise `Unavailable` if Postgres is frozen. A plain timeout would hang, since a cancelled query waits for it."""
    task = chores.spawn(work)
    await asyncio.wait([task], timeout=PATIENCE_S)
    if task.cancel():
        raise away()
    return task.result()


class Pool:
    def __init__(self) -> None:
        self.reachable = True
        """The snapshot's listener sets this, so that in an outage requests are refused at once."""
        self._pool: AsyncConnectionPool[Session] = AsyncConnectionPool(
            lambda: settings.DATABASE_CONNINFO,
            kwargs=_OPTIONS,
            min_size=1,
            max_size=6,
            timeout=3,
            reconnect_timeout=3,
            open=False,
        )

    async def open(self) -> None:
        await self._pool.open()

    async def close(self) -> None:
        await self._pool.close(timeout=1)

    async def query(self, sql: str, parameters: Parameters = (), *, binary: bool = False) -> list[DictRow]:
        """Run a statement that is safe to send twice, since a session may have died while it was idle."""
        if not self.reachable:
            raise away()
        try:
            return await in_time(self._query(sql, parameters, binary))
        except (psycopg.OperationalError, psycopg.InternalError) as error:
            raise away(error) from error

    async def _query(self, sql: str, parameters: Parameters, binary: bool) -> list[DictRow]:
        async with self._pool.connection() as session:
            try:
                return await fetch(session, sql, parameters, binary=binary)
            except psycopg.OperationalError:
                if not session.broken:
                    raise
        await self._pool.check()
        async with self._pool.connection() as session:
            return await fetch(session, sql, parameters, binary=binary)


pool = Pool()


def release() -> None:
    """Give this thread's ORM connection back to the pool."""
    db.connections.close_all()


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run ORM code off the event loop."""

    def run() -> T:
        try:
            return work(*args, **kwargs)
        except OUTAGES as error:
            raise away(error) from error
        finally:
            release()

    if not pool.reachable:
        raise away()
    return await asyncio.to_thread(run)
