"""A grant's access token, which is refreshed once however many calls need it.

A refresh token may work only once, and a provider that sees one again ends the whole grant. So workers take turns under
an advisory lock on that one grant, which blocks no write and ends by itself if its worker dies.
"""

import asyncio
import time
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import psycopg

from agents_app import background, database
from agents_app.agents.grants.holders import LISTER, Holder
from agents_app.models import UserGrant
from skills_app import encryption
from skills_app.connections.client import load
from skills_app.core.calls.user_tokens import Bearer
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.executors.base import Failure

if TYPE_CHECKING:
    from skills_app.connections.user_oauth import Issued

# This limit is for one connection in one worker. Each refresh holds a database session while the provider answers.
MAX_REFRESHES_AT_ONCE = 4

_GRANTS = UserGrant._meta.db_table
_FIND = f"SELECT id, sealed FROM {_GRANTS} WHERE key = %s AND terms = %s"


class Stored(NamedTuple):
    id: int
    access_token: str
    renew_at: float | None
    tokens: str

    @property
    def is_due(self) -> bool:
        return self.renew_at is not None and time.time() >= self.renew_at

    @property
    def bearer(self) -> Bearer:
        return Bearer(self.access_token, f"grant {self.id}")


_refreshing: dict[tuple[int, str], asyncio.Task[Stored | Failure | None]] = {}
_refresh_slots: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(MAX_REFRESHES_AT_ONCE))


def terms_of(connection: UnsealedConnection) -> str:
    return encryption.fingerprint_json(connection.grant_terms)


def seal(issued: "Issued") -> str:
    return encryption.seal(list(issued))


def unseal(grant_id: int, sealed: str) -> Stored:
    return Stored(grant_id, *encryption.unseal(sealed))


async def for_call(connection: UnsealedConnection, holder: Holder, refused: str = "") -> Bearer | None:
    """None if the user has no grant. `refused` is an access token to replace although it has not expired.

    Raises `Failure` if the provider is away. If the call gives up waiting, the refresh still runs to its end.
    """
    rows = await database.pool.query(_FIND, [holder.key(connection.name), terms_of(connection)])
    if not rows:
        return None
    stored = unseal(rows[0]["id"], rows[0]["sealed"])
    if not stored.is_due and stored.access_token != refused:
        return stored.bearer
    if (key := (stored.id, stored.access_token)) not in _refreshing:
        _refreshing[key] = background.calls.spawn(_refresh_in_turn(connection, stored))
        _refreshing[key].add_done_callback(lambda _: _refreshing.pop(key))
    renewed = await asyncio.shield(_refreshing[key])
    if isinstance(renewed, Failure):
        raise Failure(renewed.error, renewed.raw, fault=renewed.fault)  # A copy, since each call adjusts its own.
    return renewed.bearer if renewed else None


async def for_listing(connection: UnsealedConnection) -> Bearer | None:
    """The token of the operator who signed in to list the server's tools. This works on any event loop."""
    async with await database.connect() as session:
        rows = await database.fetch(session, _FIND, [LISTER.key(connection.name), terms_of(connection)])
    stored = unseal(rows[0]["id"], rows[0]["sealed"]) if rows else None
    if stored and stored.is_due:
        stored = await refresh(connection, stored)
    return stored.bearer if stored else None


async def _refresh_in_turn(connection: UnsealedConnection, spent: Stored) -> Stored | Failure | None:
    async with _refresh_slots[connection.name]:
        try:
            return await refresh(connection, spent)
        except Failure as failure:
            return failure


async def refresh(connection: UnsealedConnection, spent: Stored) -> Stored | None:
    """The tokens that replace these, whichever worker fetched them. None if the grant has ended."""
    await load("skills_app.connections.user_oauth")
    from skills_app.connections import user_oauth

    try:
        async with await database.connect() as session:
            await session.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [f"grant {spent.id}"])
            rows = await database.fetch(session, f"SELECT sealed FROM {_GRANTS} WHERE id = %s", [spent.id])
            stored = unseal(spent.id, rows[0]["sealed"]) if rows else None
            if stored != spent:
                return stored
            issued = await user_oauth.refresh(connection, spent.tokens)
            if issued is None:
                await session.execute(f"DELETE FROM {_GRANTS} WHERE id = %s", [spent.id])
                return None
            saved = await session.execute(f"UPDATE {_GRANTS} SET sealed = %s WHERE id = %s", [seal(issued), spent.id])
            return Stored(spent.id, *issued) if saved.rowcount else None  # It may have been disconnected meanwhile.
    except psycopg.OperationalError as error:
        raise database.away(error) from error
