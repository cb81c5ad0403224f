"""Replaces the store with a backup, in one transaction: if anything fails, nothing has changed."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import psycopg
from django.core.management import CommandError
from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from psycopg import sql
from pydantic import ValidationError

from agents_app import sweeper
from console.operations import backup
from console.operations.backup import Manifest
from skills_app import changes

LOCK_ATTEMPTS = 120


@contextmanager
def opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    damage = (BadZipFile, zlib.error, KeyError, EOFError, ValidationError, psycopg.DataError, DataError, IntegrityError)
    try:
        with ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(backup.MANIFEST))
            _check_age(manifest)
            yield archive, manifest
    except damage as error:
        cause = str(error).partition("\n")[0]
        raise CommandError(f"{path} is damaged, or is not a backup. Nothing was changed. ({cause})") from None


def _check_age(manifest: Manifest) -> None:
    loader = MigrationLoader(None)
    squashed = {old for migration in loader.replacements.values() for old in migration.replaces}
    if manifest.migrations - set(loader.disk_migrations) - squashed:
        raise CommandError("This backup was made by a newer release. Upgrade, and then restore it.")


@transaction.atomic
def replace_store(archive: ZipFile, manifest: Manifest) -> None:
    _execute("SET LOCAL statement_timeout = 0")
    _lock_tables()
    _empty_tables()
    _migrate_back(manifest.migrations)
    _empty_tables()
    for table, columns in manifest.columns.items():
        _copy_in(archive, table, columns)
    _execute("SET CONSTRAINTS ALL IMMEDIATE")
    _advance_sequences()
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    # Since the backup, a held call may have been approved and run. It must not run again.
    sweeper.expire_held()
    changes.start_epoch()
    _execute(f"ANALYZE {_all_tables()}")


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


def _all_tables() -> str:
    return ", ".join(map(connection.ops.quote_name, backup.tables()))


def _empty_tables() -> None:
    _execute(f"TRUNCATE {_all_tables()}")


def _lock_tables() -> None:
    """Back off before Postgres would see a deadlock, so that its victim is never a running call."""
    for _ in range(LOCK_ATTEMPTS):
        try:
            with transaction.atomic():
                _execute(f"SET LOCAL lock_timeout = '500ms'; LOCK {_all_tables()}; SET LOCAL lock_timeout = 0")
            return
        except OperationalError as error:
            if not isinstance(error.__cause__, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
                raise
    raise CommandError("A long transaction is using the store. Nothing was changed; stop the server and try again.")


def _migrate_back(wanted: set[tuple[str, str]]) -> None:
    """Give the empty tables the shape that they had when the backup was made."""
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    later = [step for step, _ in everything if (step.app_label, step.name) not in wanted]
    executor.migrate([], plan=[(step, True) for step in reversed(later)])


def _copy_in(archive: ZipFile, table: str, columns: list[str]) -> None:
    if table not in backup.tables():
        raise CommandError(f"The backup has a table, {table}, that this store lacks. Nothing was changed.")
    statement = backup.copy_statement(table, columns, sql.SQL("FROM STDIN"))
    with connection.cursor() as cursor, cursor.copy(statement) as rows, archive.open(table) as entry:
        while piece := entry.read(backup.PIECE_BYTES):
            rows.write(piece)


def _advance_sequences() -> None:
    """Never backwards, so that an id that a worker has cached cannot come to mean another row."""
    quote = connection.ops.quote_name
    with connection.cursor() as cursor:
        for table in backup.tables():
            for sequence in connection.introspection.get_sequences(cursor, table):
                highest = f"SELECT max({quote(sequence['column'])}) FROM {quote(table)}"
                cursor.execute(f"SELECT setval(%s, greatest(nextval(%s), ({highest})))", [sequence["name"]] * 2)
