"""Keeps a web worker's snapshot current."""

import asyncio
import gc
import logging

import psycopg

from agents_app import database
from agents_app.background import chores
from agents_app.snapshot.loader import load_snapshot
from agents_app.snapshot.resolver import Snapshot
from skills_app.changes.transaction import CHANNEL
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Unauthorized, Unavailable
from skills_app.core.text import Text

logger = logging.getLogger(__name__)

POLL_S = 1.0  # Covers a notification that was lost.
RECONNECT_S = 0.1
FETCHES_S = 5.0
FREEZE_SKILLS = 500

_REVISION = "SELECT revision FROM skills_app_store"
_STORE_FETCHES = """
    UPDATE agents_app_agent SET fetched_at = now()
    WHERE id IN (SELECT id FROM agents_app_agent WHERE name = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED)
"""


class Snapshots:
    def __init__(self) -> None:
        self.current = Snapshot()
        self.fetched: set[str] = set()
        """The agents that fetched their skills since that was last stored."""
        self._loading = asyncio.Lock()
        self._loads_begun = self._last_load = self._unfrozen = 0

    def start(self) -> None:
        chores.spawn(self._follow())
        chores.spawn(self._store_fetches())

    async def fresh(self) -> Snapshot:
        """A snapshot with every change that was acknowledged before now."""
        (store,) = await database.pool.query(_REVISION)
        return self.current if store["revision"] == self.current.revision else await self.reload()

    async def fresh_for(self, caller: Caller | None) -> Snapshot:
        """A fresh snapshot, unless it refuses the key that the caller showed."""
        snapshot = await self.fresh()
        if caller and caller.key_digest and snapshot.agent_of(caller.key_digest) is None:
            raise bad_key()
        return snapshot

    async def reload(self) -> Snapshot:
        """Callers who wait together share one load, as long as it began after they asked."""
        asked_after = self._loads_begun
        async with self._loading:
            if self._last_load <= asked_after:
                self._loads_begun += 1
                self.current = await database.in_thread(self._load)
                self._last_load = self._loads_begun
        return self.current

    def _load(self) -> Snapshot:
        old, new = self.current, load_snapshot(self.current)
        if new.skills is not old.skills:
            self._unfrozen += sum(skill is not old.skills.get(name) for name, skill in new.skills.items())
        if self._unfrozen >= FREEZE_SKILLS:
            # Each full collection would walk every definition, and pause all calls for 150 ms among 10,000.
            gc.freeze()
            self._unfrozen = 0
        return new

    async def catch_up(self, revision: int) -> Snapshot:
        """A snapshot at least as new as a revision that the store has just reported."""
        async with self._loading:
            if self.current.revision == revision:
                return self.current
        return await self.reload()

    async def agent_of(self, key_digest: str) -> str:
        """A key is refused only by a fresh snapshot: a new key, or Postgres being away, never gives a false 401."""
        agent = self.current.agent_of(key_digest) or (await self.fresh()).agent_of(key_digest)
        if agent is None:
            raise bad_key()
        return agent

    async def _follow(self) -> None:
        while True:
            try:
                await self._listen()
            except (psycopg.Error, Unavailable) as error:
                logger.debug("Not following changes: %s", error)
            except Exception:
                logger.exception("The snapshot could not be loaded")
                await asyncio.sleep(POLL_S)
            await asyncio.sleep(RECONNECT_S)

    async def _listen(self) -> None:
        try:
            session = await database.connect()
        except psycopg.Error as error:
            if database.pool.reachable:
                logger.warning("Postgres is away, so lists come from memory and calls get 503: %s", error)
            database.pool.reachable = False
            raise
        database.pool.reachable = True
        try:
            await session.execute(f"LISTEN {CHANNEL}")
            while True:
                (store,) = await database.in_time(database.fetch(session, _REVISION))
                if store["revision"] != self.current.revision:
                    await self.catch_up(store["revision"])
                async for _ in session.notifies(timeout=POLL_S, stop_after=1):
                    pass
        finally:
            await session.close()

    async def _store_fetches(self) -> None:
        while True:
            await asyncio.sleep(FETCHES_S)
            agents, self.fetched = self.fetched, set()
            try:
                if agents:
                    await database.pool.query(_STORE_FETCHES, [list(agents)])
            except Unavailable:
                self.fetched |= agents


def bad_key() -> Unauthorized:
    return Unauthorized(Text("The agent key is unknown, revoked or expired, or its agent is disabled."))


snapshots = Snapshots()
