"""Writes the call log. The rows of concurrent calls are batched into one statement, and so into one commit."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import Dumper
from psycopg.pq import Format
from psycopg.rows import tuple_row

from agents_app import database
from agents_app.background import chores
from agents_app.call_log import tables
from agents_app.call_log.ids import new_id
from agents_app.call_log.writing import statements
from agents_app.call_log.writing.records import Opening, State, as_json, as_json_in_pieces, chars_in
from skills_app.core.values.jsontext import LARGE_CHARS

logger = logging.getLogger(__name__)

RETRY_S = 0.25
QUIET_TURNS = 4  # A batch is sent after this many turns of the event loop in which no row has joined it.
FULL_BATCH = 32
LARGE_ROW_CHARS = 32 * 1024
MAX_RESULTS_BYTES = 64 * 1024 * 1024  # In one statement.


class Declined(NamedTuple):
    """Why a row was not opened."""

    cause: str
    """`stale`, `unmasked`, `looping` or `repeated`."""
    revision: int


@dataclass
class _Batch:
    written: asyncio.Future[dict[str, Declined] | None]
    """The rows that were not opened, by id. None if the batch could not be written at all."""
    opening: list[Opening] = field(default_factory=list)
    finishing: dict[str, State] = field(default_factory=dict)

    async def fill(self) -> None:
        """Wait briefly for other calls to add their rows, since a statement costs far more than a row does."""
        quiet_turns = 0
        while quiet_turns < QUIET_TURNS and (size := len(self.opening) + len(self.finishing)) < FULL_BATCH:
            await asyncio.sleep(0)
            quiet_turns = quiet_turns + 1 if size == len(self.opening) + len(self.finishing) else 0

    def settle(self, outcome: dict[str, Declined] | None) -> None:
        if not self.written.done():
            self.written.set_result(outcome)


class _EncodedText(Dumper):
    """Sends UTF-8 bytes as `text`, without copying them. `as_json` has already made them storable."""

    format, oid = Format.BINARY, psycopg.postgres.types["text"].oid

    def dump(self, text: bytes) -> bytes:
        return text


async def _open_cursor() -> psycopg.AsyncRawCursor[tuple[Any, ...]]:
    """A cursor on a new connection. It is a raw cursor, so statements name their parameters `$1`, `$2` and so on."""
    session = await database.connect()
    try:
        await session.execute(f"SET client_encoding = 'UTF8'; {statements.SESSION}")
    except BaseException:
        await session.close()
        raise
    session.adapters.register_dumper(bytes, _EncodedText)
    return psycopg.AsyncRawCursor(session, row_factory=tuple_row)


class _Lane:
    """One connection, which writes one batch at a time."""

    def __init__(self) -> None:
        self._cursor: psycopg.AsyncRawCursor[tuple[Any, ...]] | None = None
        self._next: _Batch | None = None
        self._work = asyncio.Event()
        # After a failed write: the results still to store, and the rows to delete because their calls got a 503.
        self._unwritten: dict[str, State] = {}
        self._abandoned: list[str] = []
        self._error: Exception | None = None

    def start(self, on_late: Callable[[State], object]) -> None:
        self._on_late = on_late
        chores.spawn(self._write_forever())

    async def open(self, row: Opening) -> Declined | None:
        batch = self._batch()
        batch.opening.append(row)
        declined = await batch.written  # Cancelling this wait would cancel it for the whole batch.
        if declined is None:
            # If the batch timed out behind a stuck write, new rows keep joining it. Empty it, so that it cannot grow.
            if batch is self._next:
                batch.opening.clear()
            raise database.away(self._error)
        return declined.get(row.id)

    async def finish(self, row: State) -> None:
        batch = self._batch()
        batch.finishing[row.id] = row
        await batch.written

    async def writable(self) -> bool:
        return await asyncio.shield(self._batch().written) is not None

    @property
    def has_work(self) -> bool:
        return bool(self._next or self._unwritten or self._abandoned)

    def _batch(self) -> _Batch:
        if self._next is None:
            loop = asyncio.get_running_loop()
            self._next = batch = _Batch(loop.create_future())
            timer = loop.call_later(database.PATIENCE_S, batch.settle, None)
            batch.written.add_done_callback(lambda _: timer.cancel())
            self._work.set()
        return self._next

    async def _write_forever(self) -> None:
        while True:
            await self._work.wait()
            batch = self._batch()
            await batch.fill()
            self._next = None
            self._work.clear()
            if not await self._write(batch) and (self._unwritten or self._abandoned):
                await asyncio.sleep(RETRY_S)
                self._work.set()

    async def _write(self, batch: _Batch) -> bool:
        self._unwritten |= batch.finishing
        # The connection may have died while it was idle, so if it fails, try once more on a new one.
        for _ in range(2 if self._cursor else 1):
            opening = [] if batch.written.done() else batch.opening
            try:
                declined = await self._send(opening)
            except (psycopg.Error, OSError) as error:
                self._error = error
                await self._failed(opening, error)
                continue
            if batch.written.done() and opening:
                self._abandoned += [row.id for row in opening]
                self._work.set()
            self._error = None
            batch.settle(declined)
            return True
        batch.settle(None)
        return False

    async def _send(self, opening: list[Opening]) -> dict[str, Declined]:
        if self._cursor is None:
            self._cursor = await _open_cursor()
        if self._abandoned:
            await self._cursor.execute(statements.ABANDON, [",".join(self._abandoned)])
            self._abandoned = []
        results = await self._as_json(self._unwritten.values())
        if len(results) > MAX_RESULTS_BYTES:  # Results pile up during an outage, and a statement holds 1 GB at most.
            for row in list(self._unwritten.values()):
                await self._run([], [row], await self._as_json([row]))
                del self._unwritten[row.id]
            results = b""
        declined = await self._run(opening, self._unwritten.values(), results)
        self._unwritten = {}
        return declined

    async def _run(self, opening: list[Opening], finishing: Collection[State], results: bytes) -> dict[str, Declined]:
        assert self._cursor is not None
        needs = statements.Needs.of(opening, bool(finishing))
        write = statements.write(needs)
        guard_from = new_id(time.time() - statements.LOOP_MEMORY_S) if needs.loop_guard else None
        parameters = [await self._as_json(opening), results, ",".join([row.id for row in finishing]), guard_from]
        try:
            await database.execute(self._cursor, write, parameters, prepare=True)
        except psycopg.errors.CheckViolation:  # A job began to close the newest partition, and never finished.
            await self._cursor.execute(tables.STOP_CLOSING)
            await database.execute(self._cursor, write, parameters, prepare=True)
        declined = {}
        for ids, cause, revision in await self._cursor.fetchall():
            if cause != "finished":
                declined[ids] = Declined(cause, revision)
                continue
            for row in finishing:
                if row.id not in (ids or ""):
                    self._on_late(row)
        return declined

    async def _as_json(self, rows: Collection[State]) -> bytes:
        return as_json(rows)

    async def _failed(self, opening: list[Opening], error: Exception) -> None:
        if self._cursor is None:
            return
        # Only the first line, since the details may quote a row.
        logger.warning("The call log could not be written: %s", str(error).partition("\n")[0])
        if self._cursor.connection.broken:  # The rows may have been committed before the connection broke.
            self._abandoned += [row.id for row in opening]
        await self._cursor.connection.close()
        self._cursor = None


class _LargeLane(_Lane):
    """Encodes large rows in a thread of its own, so that the log never waits for one that is busy with a request."""

    _thread = ThreadPoolExecutor(1, "call-log")

    async def _as_json(self, rows: Collection[State]) -> bytes:
        if chars_in(rows) <= LARGE_CHARS:
            return as_json(rows)
        return await asyncio.get_running_loop().run_in_executor(self._thread, as_json_in_pieces, rows)


class CallLog:
    """Large rows have a lane of their own, since Postgres may take tenths of a second to store a batch of them."""

    def __init__(self) -> None:
        self._small, self._large = _Lane(), _LargeLane()

    def start(self, on_late: Callable[[State], object]) -> None:
        """`on_late` is called with each result that arrives after its call has timed out in the log."""
        self._small.start(on_late)
        self._large.start(on_late)

    def open(self, row: Opening) -> Awaitable[Declined | None]:
        """Returns once the row is committed, or with the reason why it was not written."""
        chars = len(row.raw_arguments) + len(row.arguments or "") + len(row.sealed or "")
        return (self._large if chars > LARGE_ROW_CHARS else self._small).open(row)

    def finish(self, row: State) -> Awaitable[None]:
        """Never raises. The call has run, so its caller gets the result even if the write must be retried later."""
        chars = len(row.raw_result or "") + len(row.result or "") + len(row.sealed or "")
        return (self._large if chars > LARGE_ROW_CHARS else self._small).finish(row)

    async def writable(self) -> bool:
        """Write whatever is waiting, and say whether that worked. If nothing is waiting, an empty batch is the test."""
        if self._large.has_work:
            return all(await asyncio.gather(self._small.writable(), self._large.writable()))
        return await self._small.writable()


call_log = CallLog()
