"""Keeps a web worker's snapshot current."""

import asyncio
import gc
import logging
from collections.abc import Callable

import psycopg

from agents_app import database
from agents_app.agents.temporary_skills import LATEST_STAMP
from agents_app.background import chores
from agents_app.models import Agent
from agents_app.snapshot import credentials
from agents_app.snapshot.loader import load_snapshot
from agents_app.snapshot.resolver import Snapshot
from skills_app.changes.transaction import CHANNEL
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import Unavailable
from skills_app.models import Store

logger = logging.getLogger(__name__)

POLL_S = 1.0  # How often to compare revisions anyway, in case a notification was lost.
RECONNECT_S = 0.1
FETCHES_S = 5.0
FREEZE_SKILLS = 500

_REVISION = f"SELECT revision, ({LATEST_STAMP}) AS temporary_stamp FROM {Store._meta.db_table}"
_AGENTS = Agent._meta.db_table
_STORE_FETCHES = f"""
    UPDATE {_AGENTS} SET fetched_at = now()
    WHERE id IN (SELECT id FROM {_AGENTS} WHERE name = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED)
"""


class Snapshots:
    def __init__(self) -> None:
        self.current = Snapshot()
        self.fetched: set[str] = set()
        """The agents that have fetched their skills, and whose `fetched_at` is still to be updated."""
        self._loading = asyncio.Lock()
        self._loads_begun = self._last_load = self._skills_loaded_since_freeze = 0
        self._on_load: Callable[[Snapshot], None] = lambda snapshot: None

    def start(self, on_load: Callable[[Snapshot], None]) -> None:
        self._on_load = on_load
        chores.spawn(self._follow())
        chores.spawn(self._store_fetches())

    async def fresh(self) -> Snapshot:
        """A snapshot that holds every change committed before this call."""
        (store,) = await database.pool.query(_REVISION)
        return self.current if self._is_up_to_date(store) else await self.reload()

    def _is_up_to_date(self, store: database.DictRow) -> bool:
        current = self.current
        return bool(store["revision"] == current.revision and store["temporary_stamp"] <= current.temporary_stamp)

    async def fresh_for(self, caller: Caller | None) -> Snapshot:
        """A fresh snapshot. Raises `Unauthorized` if the caller's key or sign-in no longer works in it."""
        snapshot = await self.fresh()
        if caller:
            await credentials.require(snapshot, caller)
        return snapshot

    async def reload(self) -> Snapshot:
        """Load from the store. Concurrent callers share one load, provided that it began after they asked."""
        asked_after = self._loads_begun
        async with self._loading:
            if self._last_load <= asked_after:
                self._loads_begun += 1
                self.current = await database.in_thread(self._load)
                self._last_load = self._loads_begun
                self._on_load(self.current)
        return self.current

    def _load(self) -> Snapshot:
        old, new = self.current, load_snapshot(self.current)
        if new.skills is not old.skills:
            self._skills_loaded_since_freeze += sum(
                skill is not old.skills.get(name) for name, skill in new.skills.items()
            )
        if self._skills_loaded_since_freeze >= FREEZE_SKILLS:
            # Hide the loaded definitions from Python's garbage collector. With 10,000 skills, each full collection
            # would otherwise pause all calls for 150 ms.
            gc.freeze()
            self._skills_loaded_since_freeze = 0
        return new

    async def catch_up(self, revision: int) -> Snapshot:
        """A snapshot at least as new as a revision that the store has just reported."""
        async with self._loading:
            if self.current.revision == revision:
                return self.current
        return await self.reload()

    async def agent_of(self, key_digest: str) -> str:
        """Check a fresh snapshot before refusing a key, so that a key which was just made never gets a 401."""
        agent = self.current.agent_of(key_digest) or (await self.fresh()).agent_of(key_digest)
        if agent is None:
            raise credentials.bad_key()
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
                if store["temporary_stamp"] > self.current.temporary_stamp:
                    await self.reload()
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


snapshots = Snapshots()
