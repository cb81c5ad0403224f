"""A running, migrated database for a command, whether embedded or external."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import psycopg
from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from console.server.postgres import schema, upgrade_progress
from console.server.postgres.embedded import Postgres
from console.server.secret_key import key_check

embedded = Postgres() if settings.EMBEDDED_DATABASE else None


@contextmanager
def available(check_key: bool) -> Iterator[None]:
    with embedded.in_use() if embedded else nullcontext():
        try:
            # Connect directly first, because Django's pool would report only a timeout, and not its cause.
            with _connect() as session:
                if not embedded:
                    _refuse_shared_sessions(session)
            _migrate()
            if check_key:
                key_check.check()
            yield
        finally:
            disconnect()


@contextmanager
def schema_lock() -> Iterator[psycopg.Connection]:
    """A lock that is held while the tables are migrated, backed up or restored."""
    with _connect() as holder:
        holder.execute("SELECT pg_advisory_lock(hashtext('schema'))")
        yield holder


def _connect() -> psycopg.Connection:
    try:
        session = psycopg.connect(settings.DATABASE_CONNINFO, autocommit=True)
    except psycopg.OperationalError as error:
        advice = "Run this command where the server runs." if embedded else "Check AGENT_SKILLS_DATABASE_URL."
        raise CommandError(f"The database cannot be reached. {advice}\n{error}") from None
    if (encoding := session.info.parameter_status("server_encoding")) != "UTF8":
        session.close()
        raise CommandError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
    return session


def _refuse_shared_sessions(first: psycopg.Connection) -> None:
    """Detect a pooler in transaction mode: two clients get the same Postgres process, or one client gets several."""
    with _connect() as second:
        seen: list[set[Any]] = [set(), set()]
        for _ in range(3):
            for session, backends in zip((first, second), seen, strict=True):
                backends.update(session.execute("SELECT pg_backend_pid()", prepare=False))
    if seen[0] & seen[1] or any(len(backends) > 1 for backends in seen):
        raise CommandError(
            "AGENT_SKILLS_DATABASE_URL leads to a pooler in transaction or statement mode, which breaks LISTEN, "
            "advisory locks and prepared statements. Connect directly, or set PgBouncer's pool_mode to session."
        )


def _migrate() -> None:
    """Nodes that start together take turns, so the first one migrates and the others find nothing to do."""
    if not (plan := schema.pending()):
        return
    applied = len(MigrationRecorder(connection).applied_migrations())
    with schema_lock() as holder, upgrade_progress.shown(holder, applied, len(plan)) if applied else nullcontext():
        schema.migrate()


def disconnect() -> None:
    """Close every connection and the pool's threads, neither of which survives a fork."""
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]
