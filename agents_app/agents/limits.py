"""Limits that hold across all workers: an agent's calls a minute, and a connection's calls a minute and at once."""

import asyncio
import contextlib
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import psycopg

from agents_app import database
from agents_app.background import chores
from agents_app.models import ConnectionRate, RateWindow
from skills_app.core.calls.vocabulary import CallError
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.errors import RateLimited, TooLarge, Unavailable
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Failure

# Calls are counted only if all of them fit under the limit, so refused calls do not use up the agent's allowance.
_COUNT_AGENT_CALLS = f"""
    INSERT INTO {RateWindow._meta.db_table} AS old (agent, started_at, calls) VALUES (%(agent)s, now(), %(calls)s)
    ON CONFLICT (agent) DO UPDATE SET
        started_at = CASE WHEN old.started_at > now() - interval '1 minute' THEN old.started_at ELSE now() END,
        calls = excluded.calls + CASE WHEN old.started_at > now() - interval '1 minute' THEN old.calls ELSE 0 END
    WHERE old.started_at <= now() - interval '1 minute' OR old.calls + excluded.calls <= %(limit)s
    RETURNING calls
"""
_AGENT_WINDOW = f"""
    SELECT calls, 60 - extract(epoch FROM now() - started_at)::float8 AS left_s
    FROM {RateWindow._meta.db_table} WHERE agent = %s
"""
# A connection's calls are counted over the last 60 seconds, and not by fixed minutes. The other system then never sees
# more than the limit, wherever its own minute starts.
_SECOND = "floor(extract(epoch FROM now()))::bigint"
_LAST_MINUTE = f"jsonb_each(old.calls) WHERE key::bigint >= {_SECOND} - 60"
_COUNT_CONNECTION_CALL = f"""
    INSERT INTO {ConnectionRate._meta.db_table} AS old (connection, calls) VALUES (%s, jsonb_build_object({_SECOND}, 1))
    ON CONFLICT (connection) DO UPDATE SET
        calls = (SELECT coalesce(jsonb_object_agg(key, value), '{{}}') FROM {_LAST_MINUTE})
            || jsonb_build_object({_SECOND}, coalesce((old.calls -> ({_SECOND})::text)::int, 0) + 1)
    WHERE (SELECT coalesce(sum(value::int), 0) FROM {_LAST_MINUTE}) < %s
    RETURNING connection
"""
_NEXT_OPENING = f"""
    SELECT (min(key::bigint) + 61 - extract(epoch FROM now()))::float8 AS left_s
    FROM {ConnectionRate._meta.db_table} AS old, {_LAST_MINUTE} AND connection = %s
"""
_TAKE_SLOT = "SELECT slot FROM unnest(%s::int[]) AS slot WHERE pg_try_advisory_lock(hashtext(%s), slot) LIMIT 1"
_FREE_SLOT = "SELECT pg_advisory_unlock(hashtext(%s), %s::int)"

# How often a waiting call checks whether another worker has freed a slot.
_LOOK_AGAIN_S = 0.01


class RateLimits:
    def __init__(self) -> None:
        # An agent that has reached its limit is refused from memory, with no query, until its minute ends.
        # The limit is part of the key, so changing it lifts the block.
        self._blocked_until: dict[tuple[str, int], float] = {}

    async def count(self, agent: str, limit: int, calls: int) -> None:
        if calls > limit:
            raise TooLarge(_limit_message(agent, limit))
        left_s = self._blocked_until.get((agent, limit), 0) - time.monotonic()
        if left_s <= 0:
            if await database.pool.query(_COUNT_AGENT_CALLS, {"agent": agent, "calls": calls, "limit": limit}):
                return
            (window,) = await database.pool.query(_AGENT_WINDOW, [agent])
            left_s = window["left_s"]
            if window["calls"] >= limit:
                self._blocked_until[agent, limit] = time.monotonic() + left_s
        raise RateLimited(_limit_message(agent, limit), retry_after=max(1, math.ceil(left_s)))


def _limit_message(agent: str, limit: int) -> Text:
    return Text("{agent} may make {limit} calls a minute.", agent=agent, limit=limit)


@dataclass
class _ConnectionPacer:
    """Keeps this worker's calls to one connection within its `rate_limit`."""

    query: Callable[[str, list[object]], Awaitable[list[database.DictRow]]]
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    full_until: float = 0

    async def wait(self, connection: str, limit: int, deadline: float) -> None:
        while (left_s := await self._count(connection, limit)) is not None:
            if time.monotonic() + left_s >= deadline:
                message = Text(
                    "{connection} takes {limit} calls a minute. This call could not wait, and was not sent.",
                    connection=connection,
                    limit=limit,
                )
                raise Failure(failures.come_back(CallError("SKILL_TIMEOUT", message), math.ceil(left_s)), fault=False)
            await asyncio.sleep(left_s)

    async def _count(self, connection: str, limit: int) -> float | None:
        """None if the call fits and was counted. Otherwise the seconds until one may fit."""
        async with self.asking:
            if time.monotonic() >= self.full_until:
                try:
                    if await self.query(_COUNT_CONNECTION_CALL, [connection, limit]):
                        return None
                    (opening,) = await self.query(_NEXT_OPENING, [connection])
                except Unavailable:
                    raise Failure(failures.NOT_CHECKED, fault=False) from None
                self.full_until = time.monotonic() + (opening["left_s"] or 0)
            return max(self.full_until - time.monotonic(), _LOOK_AGAIN_S)


@dataclass
class _ConnectionSlots:
    """What this worker knows about one connection: its waiting calls, and the slots that it holds."""

    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    freed: asyncio.Event = field(default_factory=asyncio.Event)
    held: set[int] = field(default_factory=set)


class Slots:
    """Each running call holds one of its connection's slots.

    A slot is an advisory lock in Postgres, so the slots of a worker that dies are freed.
    """

    def __init__(self) -> None:
        self._connections: defaultdict[str, _ConnectionSlots] = defaultdict(_ConnectionSlots)
        self._session: database.Session | None = None
        self._session_lock = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def hold(self, connection: str, cap: int) -> AsyncIterator[None]:
        local = self._connections[connection]
        async with local.queue:
            while (slot := await self._take_safely(connection, cap)) is None:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(local.freed.wait(), _LOOK_AGAIN_S)
                local.freed.clear()
        try:
            yield
        finally:
            self._release(connection, slot)

    async def _take_safely(self, connection: str, cap: int) -> int | None:
        """A free slot, or None. If the caller is cancelled while the query runs, the slot is given back."""
        taking = chores.spawn(self._take(connection, cap))
        try:
            return await asyncio.shield(taking)
        except asyncio.CancelledError:
            taking.add_done_callback(
                lambda _: self._release(connection, None if taking.cancelled() else taking.result())
            )
            raise

    async def _take(self, connection: str, cap: int) -> int | None:
        held = self._connections[connection].held
        async with self._session_lock:
            unheld = [slot for slot in range(cap) if slot not in held]
            rows = await self._query(_TAKE_SLOT, [unheld, f"connection:{connection}"]) if unheld else []
            held.update(row["slot"] for row in rows)
        return rows[0]["slot"] if rows else None

    def _release(self, connection: str, slot: int | None) -> None:
        if slot is not None:
            chores.spawn(self._free(connection, slot))

    async def _free(self, connection: str, slot: int) -> None:
        local = self._connections[connection]
        async with self._session_lock:
            await self._query(_FREE_SLOT, [f"connection:{connection}", slot])
            local.held.discard(slot)
        local.freed.set()

    async def _query(self, sql: str, parameters: list[object]) -> list[database.DictRow]:
        """Gives no rows while Postgres is down. The lost session's locks are gone, and a waiting call tries again."""
        try:
            if self._session is None or self._session.closed:
                self._session = await database.connect()
            return await database.fetch(self._session, sql, parameters)
        except psycopg.OperationalError:
            return []


rate_limits = RateLimits()
slots = Slots()
# The limit is part of the key, so a new limit applies at once.
_pacers: defaultdict[tuple[str, int], _ConnectionPacer] = defaultdict(lambda: _ConnectionPacer(database.pool.query))


@contextlib.asynccontextmanager
async def turn(*connections: UnsealedConnection, deadline: float) -> AsyncIterator[None]:
    """Wait until a call may use these connections. Raises `Failure` if a rate limit would hold it past the deadline."""
    async with contextlib.AsyncExitStack() as held:
        for each in sorted(connections, key=lambda each: each.name):
            if each.max_concurrent:
                await held.enter_async_context(slots.hold(each.name, each.max_concurrent))
        # The rate is counted after the slots are taken, so that a call is counted when it is sent.
        for each in connections:
            if each.rate_limit:
                await _pacers[each.name, each.rate_limit].wait(each.name, each.rate_limit, deadline)
        yield


async def wait_in_job(connection: UnsealedConnection, calls: int = 1, *, deadline: float = math.inf) -> None:
    """Keep a background job within the connection's `rate_limit`. A job has no pool of sessions."""
    if connection.rate_limit:
        async with await database.connect() as session:
            pace = _ConnectionPacer(partial(database.fetch, session))
            for _ in range(calls):
                await pace.wait(connection.name, connection.rate_limit, deadline)
