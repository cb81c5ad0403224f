"""Limits that hold across all workers: an agent's calls a minute, and a connection's calls at once."""

import asyncio
import contextlib
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

import psycopg

from agents_app import database
from agents_app.background import chores
from skills_app.core.errors import RateLimited, TooLarge
from skills_app.core.text import Text

# Counts the calls only if they all fit, so that a refusal costs the agent nothing.
_COUNT = """
    INSERT INTO agents_app_ratewindow AS old (agent, started_at, calls) VALUES (%(agent)s, now(), %(calls)s)
    ON CONFLICT (agent) DO UPDATE SET
        started_at = CASE WHEN old.started_at > now() - interval '1 minute' THEN old.started_at ELSE now() END,
        calls = excluded.calls + CASE WHEN old.started_at > now() - interval '1 minute' THEN old.calls ELSE 0 END
    WHERE old.started_at <= now() - interval '1 minute' OR old.calls + excluded.calls <= %(limit)s
    RETURNING calls
"""
_WINDOW = """
    SELECT calls, 60 - extract(epoch FROM now() - started_at)::float8 AS left_s
    FROM agents_app_ratewindow WHERE agent = %s
"""
_TAKE = "SELECT slot FROM unnest(%s::int[]) AS slot WHERE pg_try_advisory_lock(hashtext(%s), slot) LIMIT 1"
_FREE = "SELECT pg_advisory_unlock(hashtext(%s), %s::int)"

# A slot that another worker frees is noticed this late at most.
_LOOK_AGAIN_S = 0.01


class RateLimits:
    def __init__(self) -> None:
        # Remembered, so that a runaway agent costs no queries. Changing its limit lifts the block.
        self._blocked_until: dict[tuple[str, int], float] = {}

    async def count(self, agent: str, limit: int, calls: int) -> None:
        if calls > limit:
            raise TooLarge(_rule(agent, limit))
        left_s = self._blocked_until.get((agent, limit), 0) - time.monotonic()
        if left_s <= 0:
            if await database.pool.query(_COUNT, {"agent": agent, "calls": calls, "limit": limit}):
                return
            (window,) = await database.pool.query(_WINDOW, [agent])
            left_s = window["left_s"]
            if window["calls"] >= limit:
                self._blocked_until[agent, limit] = time.monotonic() + left_s
        raise RateLimited(_rule(agent, limit), retry_after=max(1, math.ceil(left_s)))


def _rule(agent: str, limit: int) -> Text:
    return Text("{agent} may make {limit} calls a minute.", agent=agent, limit=limit)


@dataclass
class _Gate:
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    freed: asyncio.Event = field(default_factory=asyncio.Event)
    held: set[int] = field(default_factory=set)


class Slots:
    """A slot is an advisory lock, so a worker that dies gives its slots back."""

    def __init__(self) -> None:
        self._gates: defaultdict[str, _Gate] = defaultdict(_Gate)
        self._session: database.Session | None = None
        self._talking = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def hold(self, connection: str, cap: int) -> AsyncIterator[None]:
        gate = self._gates[connection]
        async with gate.queue:
            while (slot := await self._try(connection, cap)) is None:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(gate.freed.wait(), _LOOK_AGAIN_S)
                gate.freed.clear()
        try:
            yield
        finally:
            self._release(connection, slot)

    async def _try(self, connection: str, cap: int) -> int | None:
        taking = chores.spawn(self._take(connection, cap))
        try:
            return await asyncio.shield(taking)
        except asyncio.CancelledError:
            taking.add_done_callback(
                lambda _: self._release(connection, None if taking.cancelled() else taking.result())
            )
            raise

    async def _take(self, connection: str, cap: int) -> int | None:
        held = self._gates[connection].held
        async with self._talking:
            unheld = [slot for slot in range(cap) if slot not in held]
            rows = await self._ask(_TAKE, [unheld, f"connection:{connection}"]) if unheld else []
            held.update(row["slot"] for row in rows)
        return rows[0]["slot"] if rows else None

    def _release(self, connection: str, slot: int | None) -> None:
        if slot is not None:
            chores.spawn(self._free(connection, slot))

    async def _free(self, connection: str, slot: int) -> None:
        gate = self._gates[connection]
        async with self._talking:
            await self._ask(_FREE, [f"connection:{connection}", slot])
            gate.held.discard(slot)
        gate.freed.set()

    async def _ask(self, sql: str, parameters: list[object]) -> list[database.DictRow]:
        """No rows while Postgres is away: a lost session has no locks, and the caller asks again."""
        try:
            if self._session is None or self._session.closed:
                self._session = await database.connect()
            return await database.fetch(self._session, sql, parameters)
        except psycopg.OperationalError:
            return []


rate_limits = RateLimits()
slots = Slots()
