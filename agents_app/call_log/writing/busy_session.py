"""A Postgres session for a steady stream of statements, sent one at a time.

A psycopg cursor registers its socket with the event loop anew for each statement, which costs more than a batch of
log rows does. Here the socket stays registered, and statements go through psycopg's libpq layer.
"""

import asyncio
import os

import psycopg
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from agents_app import database


class BusySession:
    def __init__(self, session: database.Session) -> None:
        self._session, self._libpq = session, session.pgconn
        self._prepared: dict[str, bytes] = {}
        self._stirred = asyncio.Event()
        self._lost: psycopg.OperationalError | None = None
        # A copy, since libpq closes a socket that breaks, and its number may then be given to another.
        self._loop, self._socket = asyncio.get_running_loop(), os.dup(session.fileno())
        self._loop.add_reader(self._socket, self._read)

    @classmethod
    async def open(cls, settings: str) -> "BusySession":
        session = await database.connect()
        try:
            await session.execute(f"SET client_encoding = 'UTF8'; {settings}")
            return cls(session)
        except BaseException:
            await session.close()
            raise

    @property
    def broken(self) -> bool:
        return self._lost is not None or self._session.broken

    async def run(self, sql: str, *parameters: bytes) -> list[list[str]]:
        """The parameters are `$1`, `$2` and so on. They and the rows are text, as Postgres spells it."""
        if (name := self._prepared.get(sql)) is None:
            name = b"s%d" % len(self._prepared)
            self._libpq.send_prepare(name, sql.encode())
            await self._result()
            self._prepared[sql] = name
        self._libpq.send_query_prepared(name, parameters)
        result = await self._result()
        return [
            [(result.get_value(row, column) or b"").decode() for column in range(result.nfields)]
            for row in range(result.ntuples)
        ]

    async def close(self) -> None:
        self._loop.remove_reader(self._socket)
        os.close(self._socket)
        await self._session.close()

    async def _result(self) -> PGresult:
        while self._libpq.flush():  # The socket has not taken all of a large statement.
            self._loop.add_writer(self._socket, self._stirred.set)
            try:
                await self._wait()
            finally:
                self._loop.remove_writer(self._socket)
        results = []
        while True:
            while self._libpq.is_busy():
                await self._wait()
            if (result := self._libpq.get_result()) is None:
                break
            results.append(result)
        for result in results:  # A commit that fails comes after the statement's own success.
            if result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
        return results[0]

    async def _wait(self) -> None:
        if self._lost:
            raise self._lost
        self._stirred.clear()
        await self._stirred.wait()

    def _read(self) -> None:
        try:
            self._libpq.consume_input()
        except psycopg.OperationalError as error:
            self._lost = error
            self._loop.remove_reader(self._socket)
        self._stirred.set()
