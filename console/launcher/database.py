"""A running, migrated database for a command, whether embedded or external."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import psycopg
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from console.launcher.postgres import Postgres
from console.operations import secret_key

embedded = Postgres() if settings.EMBEDDED_DATABASE else None


@contextmanager
def available(check_key: bool) -> Iterator[None]:
    with embedded.in_use() if embedded else nullcontext():
        try:
            with schema_lock():
                _migrate()
                if check_key:
                    secret_key.check()
            yield
        finally:
            disconnect()


@contextmanager
def schema_lock() -> Iterator[None]:
    """Nodes that start together take turns, so the first one migrates and the others find nothing to do."""
    try:
        holder = psycopg.connect(settings.DATABASE_CONNINFO, autocommit=True)
    except psycopg.OperationalError as error:
        raise CommandError(f"The database cannot be reached. Check AGENT_SKILLS_DATABASE_URL.\n{error}") from None
    with holder:
        holder.execute("SELECT pg_advisory_lock(hashtext('schema'))")
        yield


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def disconnect() -> None:
    """Close every connection and the pool's threads, neither of which survives a fork."""
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]
