"""Replaces the store with a backup, in one transaction: if anything fails, nothing has changed.

The backup is first loaded into temporary tables, shaped as in the release that made it, and is migrated there.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import psycopg
from django.core.management import CommandError
from django.db import DataError, IntegrityError, OperationalError, connection, transaction
from django.db.migrations.loader import MigrationLoader

from agents_app.agents.sign_in import lifecycle as sign_ins
from agents_app.call_log import sweeper
from agents_app.call_log.tables import CALLS, KEYS
from agents_app.models import Erasure
from console.server.backups import backup
from console.server.backups.backup import Manifest
from console.server.backups.withdrawals import Withdrawals
from console.server.postgres import schema
from skills_app.changes.transaction import start_epoch

LOCK_ATTEMPTS = 120


@contextmanager
def opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    damage = (*backup.DAMAGE, psycopg.DataError, DataError, IntegrityError)
    try:
        with ZipFile(path) as archive:
            manifest = backup.read_manifest(archive)
            _refuse_newer_release(manifest)
            yield archive, manifest
    except damage as error:
        cause = str(error).partition("\n")[0]
        raise CommandError(f"{path} is damaged, or is not a backup. Nothing was changed. ({cause})") from None


def _refuse_newer_release(manifest: Manifest) -> None:
    loader = MigrationLoader(None)
    squashed = {old for migration in loader.replacements.values() for old in migration.replaces}
    if manifest.migrations - set(loader.disk_migrations) - squashed:
        raise CommandError("This backup was made by a newer release. Upgrade, and then restore it.")


@contextmanager
def staged(archive: ZipFile, manifest: Manifest) -> Iterator[list[str]]:
    """Load the backup into temporary tables that are named like the store's, and yield their names.

    It takes no lock.
    """
    store_tables, search_path = backup.tables(), _value("SHOW search_path")
    # Unless it is named last, the temporary schema is searched first, and would hide the store.
    _execute(f"SET search_path = {search_path}, pg_temp")
    try:
        with transaction.atomic():
            _execute("SET LOCAL search_path = pg_temp; SET LOCAL statement_timeout = 0")
            schema.migrate(only=manifest.migrations)
            _load(archive, manifest, store_tables)
            schema.migrate()
            tables = backup.tables()
        yield tables
    finally:
        _execute("DISCARD TEMP; RESET search_path")


@transaction.atomic
def replace_store(tables: list[str]) -> list[Erasure]:
    """Returns the erasures that could not be repeated."""
    _execute("SET LOCAL statement_timeout = 0; SET CONSTRAINTS ALL DEFERRED")
    _lock_tables(tables)
    withdrawals = Withdrawals.of_present_store()
    _keep_actions()
    _execute(f"TRUNCATE {_quoted(tables)}")
    for table in tables:
        name, columns = _quoted([table]), _quoted(backup.columns(table))
        _execute(f"INSERT INTO {name} ({columns}) SELECT {columns} FROM pg_temp.{name}")
    _advance_sequences(tables)
    unrepeated = withdrawals.apply()
    sign_ins.end_all()
    # A call that was held when the backup was made may have been approved and run since. It must not run again.
    sweeper.expire_held()
    sweeper.drop_long_calls()
    start_epoch()
    _execute(f"SET CONSTRAINTS ALL IMMEDIATE; ANALYZE {_quoted(tables)}")
    return unrepeated


def _load(archive: ZipFile, manifest: Manifest, store_tables: list[str]) -> None:
    tables = backup.tables()
    # Migrations add rows of their own.
    _execute(f"SET CONSTRAINTS ALL IMMEDIATE; TRUNCATE {_quoted(tables)}; SET CONSTRAINTS ALL DEFERRED")
    for table, columns in manifest.columns.items():
        if table in tables:
            _copy_in(archive, table, columns)
        elif table not in store_tables:  # Otherwise it is another application's, and is left alone.
            raise CommandError(f"The backup has a table, {table}, that this store lacks. Nothing was changed.")
    _execute("SET CONSTRAINTS ALL IMMEDIATE")
    _advance_sequences(tables)


def _keep_actions() -> None:
    """Add the store's action calls and idempotency keys to the backup's calls.

    A restore does not undo what those calls did in other systems, so a retry must still be recognised.
    """
    columns = _quoted(backup.columns(CALLS))
    _execute(f"""
        CREATE TEMP VIEW kept AS SELECT * FROM {CALLS} WHERE id IN (
            SELECT id FROM {CALLS} WHERE is_action UNION SELECT call FROM {KEYS}
            UNION SELECT id FROM {CALLS} WHERE parent IN (SELECT id FROM {CALLS} WHERE is_action)
        );
        DELETE FROM pg_temp.{CALLS} WHERE id IN (SELECT id FROM pg_temp.kept);
        -- Likeness and keys are unique, and a call that is kept may now have the same one as a call in the backup.
        UPDATE pg_temp.{CALLS} SET likeness = NULL WHERE likeness IS NOT NULL;
        INSERT INTO pg_temp.{CALLS} ({columns}) SELECT {columns} FROM pg_temp.kept;
        DELETE FROM pg_temp.{KEYS} WHERE key IN (SELECT key FROM {KEYS});
        DELETE FROM pg_temp.{KEYS} WHERE call IN (SELECT id FROM pg_temp.kept);
        INSERT INTO pg_temp.{KEYS} (key, fingerprint, call) SELECT key, fingerprint, call FROM {KEYS}
    """)


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


def _value(query: str) -> str:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return str(cursor.fetchone()[0])


def _quoted(names: list[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, names))


def _lock_tables(tables: list[str]) -> None:
    """Give up and retry before Postgres would detect a deadlock, which it might end by aborting a running call."""
    for _ in range(LOCK_ATTEMPTS):
        try:
            with transaction.atomic():
                _execute(f"SET LOCAL lock_timeout = '500ms'; LOCK {_quoted(tables)}; SET LOCAL lock_timeout = 0")
            return
        except OperationalError as error:
            if not isinstance(error.__cause__, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
                raise
    raise CommandError("A long transaction is using the store. Nothing was changed; stop the server and try again.")


def _copy_in(archive: ZipFile, table: str, columns: list[str]) -> None:
    statement = backup.copy_statement(table, columns, "COPY {table} ({columns}) FROM STDIN")
    with connection.cursor() as cursor, cursor.copy(statement) as rows, archive.open(table) as entry:
        while piece := entry.read(backup.PIECE_BYTES):
            rows.write(piece)


def _advance_sequences(tables: list[str]) -> None:
    """Move each sequence past its table's ids.

    Never move one back, or an id that a worker has cached could be reused.
    """
    quote = connection.ops.quote_name
    with connection.cursor() as cursor:
        for table in tables:
            for sequence in connection.introspection.get_sequences(cursor, table):
                highest = f"SELECT max({quote(sequence['column'])}) FROM {quote(table)}"
                cursor.execute(f"SELECT setval(%s, greatest(nextval(%s), ({highest})))", [sequence["name"]] * 2)
