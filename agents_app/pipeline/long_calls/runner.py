"""Runs long calls, all on one event loop, in a process of its own. Any number of runners can share the queue.

A runner has a random number, and holds the advisory lock of that number while it lives. It takes the calls that have no
runner, and those whose runner's lock is free.
"""

import asyncio
import contextlib
import logging
import math
import secrets
import time

import psycopg

from agents_app import database
from agents_app.background import chores
from agents_app.pipeline import worker
from agents_app.pipeline.long_calls.background_call import BackgroundCall
from agents_app.pipeline.long_calls.queue import CHANNEL, LONG_CALLS
from agents_app.pipeline.long_calls.watchers import Stop
from skills_app.core.errors import Unavailable

logger = logging.getLogger(__name__)

MAX_AT_ONCE = 5000
DRAIN_S = 20
"""How long a runner that is stopping waits for the answers that no other runner could get."""
_MAX_TAKEN_PER_POLL = 100
_POLL_S, _LEAST_PAUSE_S = 0.5, 0.02

_LOCKS = "hashtext('long calls')"
# With these settings, Postgres notices within half a minute that a runner's machine has gone, and frees its lock.
_SET_UP_SESSION = f"""
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; LISTEN {CHANNEL}
"""
_LOCK = f"SELECT pg_advisory_lock({_LOCKS}, %s::int)"
_TAKE = f"""
    WITH free AS MATERIALIZED (
        SELECT call FROM {LONG_CALLS}
        WHERE turn <> ALL(%(mine)s::uuid[]) AND (runner IS NULL OR pg_try_advisory_xact_lock_shared({_LOCKS}, runner))
        ORDER BY call LIMIT %(room)s FOR UPDATE SKIP LOCKED
    )
    UPDATE {LONG_CALLS} AS taken SET runner = %(runner)s FROM free WHERE taken.call = free.call
    RETURNING taken.call::text, turn::text, runner, checkpoint, checkpoints, cancelling
"""
_CALLS_TO_STOP = f"""
    SELECT mine::text AS turn, runner, cancelling FROM unnest(%s::uuid[]) AS mine LEFT JOIN {LONG_CALLS} ON turn = mine
    WHERE cancelling IS NOT false OR runner <> %s
"""
_REPORT = f"""
    UPDATE {LONG_CALLS} AS old SET done = new.done, total = new.total, message = new.message, updated_at = now()
    FROM unnest(%s::uuid[], %s::float8[], %s::float8[], %s::text[]) AS new (call, done, total, message)
    WHERE old.call = new.call
        AND (old.done, old.total, old.message) IS DISTINCT FROM (new.done, new.total, new.message)
"""


class Runner:
    def __init__(self) -> None:
        self._number = secrets.randbits(31)
        self._calls: dict[str, BackgroundCall] = {}
        """The calls that this runner has taken, by `turn`. A call gets a new `turn` each time that it is queued."""
        self._stops_at = math.inf

    async def serve(self) -> None:
        """Run until the process is stopped. To save memory, no skill is loaded until the first long call arrives."""
        if await self._wait_for_first_call():
            async with worker.running():
                await self.run()

    async def run(self) -> None:
        while not self._has_stopped():
            try:
                async with await database.connect() as session:
                    await session.execute(_SET_UP_SESSION)
                    await session.execute(_LOCK, [self._number])
                    while not self._has_stopped():
                        await self._poll_queue(session)
            except (psycopg.Error, Unavailable) as error:
                logger.debug("Not taking long calls: %s", error)
                await asyncio.sleep(_POLL_S)

    def stop(self) -> None:
        self._stops_at = min(self._stops_at, time.monotonic() + DRAIN_S)
        for call in self._calls.values():
            call.leave()

    @property
    def _is_stopping(self) -> bool:
        return self._stops_at < math.inf

    def _has_stopped(self) -> bool:
        overdue_s = time.monotonic() - self._stops_at
        if overdue_s > 0:
            for call in self._calls.values():
                call.end(Stop.INTERRUPTED)
        return self._is_stopping and (not self._calls or overdue_s > database.PATIENCE_S)

    async def _wait_for_first_call(self) -> bool:
        while not self._is_stopping:
            with contextlib.suppress(psycopg.Error):
                async with await database.connect() as session:
                    await session.execute(_SET_UP_SESSION)
                    while not self._is_stopping:
                        if await database.fetch(session, f"SELECT 1 FROM {LONG_CALLS} LIMIT 1"):
                            return True
                        await _wait_for_notification(session)
            await asyncio.sleep(0 if self._is_stopping else _POLL_S)
        return False

    async def _poll_queue(self, session: database.Session) -> None:
        if self._calls:
            await self._store_reports(session)
            for row in await database.fetch(session, _CALLS_TO_STOP, [list(self._calls), self._number]):
                if (call := self._calls.get(row["turn"])) is None:
                    continue
                if row["runner"] not in (None, self._number):  # It was taken over while Postgres was out of reach.
                    call.leave()
                else:  # It is being cancelled, or an erasure or a restore has removed its row.
                    call.end(Stop.CANCELLED if row["cancelling"] else Stop.INTERRUPTED)
        room = 0 if self._is_stopping else min(_MAX_TAKEN_PER_POLL, MAX_AT_ONCE - len(self._calls))
        taken = await database.fetch(session, _TAKE, {"mine": list(self._calls), "room": room, "runner": self._number})
        for row in [] if self._is_stopping else taken:
            self._calls[row["turn"]] = call = BackgroundCall(row)
            chores.spawn(self._run_call(row["turn"], call))
        await asyncio.sleep(_LEAST_PAUSE_S)
        if len(taken) < _MAX_TAKEN_PER_POLL:
            await _wait_for_notification(session)

    async def _run_call(self, turn: str, call: BackgroundCall) -> None:
        try:
            await call.run()
        finally:
            del self._calls[turn]

    async def _store_reports(self, session: database.Session) -> None:
        rows = []
        for call in self._calls.values():
            if report := call.report:
                rows.append((call.call_id, report.done, report.total, report.message))
                call.report = None
        if rows:
            await session.execute(_REPORT, [list(column) for column in zip(*rows, strict=True)])


async def _wait_for_notification(session: database.Session) -> None:
    async for _ in session.notifies(timeout=_POLL_S, stop_after=1):
        pass
