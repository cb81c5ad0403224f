"""A backup is a zip of every table in Postgres's COPY format, read at one instant.

Unlike pg_dump's, it needs no client program, and loads into an older Postgres as well as a newer one.
"""

import os
import tempfile
import zlib
from pathlib import Path
from typing import LiteralString
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from psycopg import sql
from pydantic import AwareDatetime, BaseModel, ValidationError

from agents_app.models import GrantLink, UserGrant
from console.models import Submission
from console.server.secret_key import key_check

MANIFEST = "manifest.json"
PIECE_BYTES = 1 << 20
# What is raised on reading a file that is damaged, or is not a backup.
DAMAGE = (BadZipFile, zlib.error, KeyError, EOFError, ValidationError)
# Tables that a backup leaves out. A session's id would let anyone with the file sign in, and a form's answer may show a
# new key. Connected accounts are left out because a restore must not bring back one that was disconnected, and because
# a provider revokes a grant if an old refresh token is used again.
_LEFT_OUT = tuple(model._meta.db_table for model in (Session, Submission, UserGrant, GrantLink))


class Manifest(BaseModel):
    made_at: AwareDatetime
    key_mark: str | None
    migrations: set[tuple[str, str]]
    columns: dict[str, list[str]]


def read_manifest(archive: ZipFile) -> Manifest:
    try:
        return Manifest.model_validate_json(archive.read(MANIFEST))
    except RuntimeError as error:  # zipfile raises this for a zip that has a password, or an unknown compression.
        raise BadZipFile(str(error)) from None


def tables() -> list[str]:
    """The store's tables, without their partitions. The database may hold other applications' too."""
    prefixes = tuple(f"{app.label}_" for app in apps.get_app_configs())
    ours = set(connection.introspection.django_table_names())
    return [name for name in connection.introspection.table_names() if name in ours or name.startswith(prefixes)]


def copy_statement(table: str, columns: list[str], template: LiteralString) -> sql.Composed:
    return sql.SQL(template).format(
        table=sql.Identifier(table), columns=sql.SQL(", ").join(map(sql.Identifier, columns))
    )


def write(path: Path) -> None:
    """The file appears only when it is whole, and only its owner can read it."""
    if path.exists() and path.stat().st_size and not _is_backup(path):
        raise CommandError(f"{path} exists and is not a backup, so it was not replaced. Choose another name.")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as folder:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                _fill(archive)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, path)


def _is_backup(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            read_manifest(archive)
    except DAMAGE:
        return False
    return True


@transaction.atomic
def _fill(archive: ZipFile) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SET LOCAL statement_timeout = 0; SET LOCAL datestyle = ISO")
    manifest = Manifest(
        made_at=timezone.now(),
        key_mark=key_check.stored_mark(),
        migrations=set(MigrationRecorder(connection).applied_migrations()),
        columns={table: columns(table) for table in tables() if table not in _LEFT_OUT},
    )
    archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
    for table, names in manifest.columns.items():
        _copy_out(archive, table, names)


def columns(table: str) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT attname FROM pg_attribute WHERE attrelid = quote_ident(%s)::regclass"
            " AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum",
            [table],
        )
        return [name for (name,) in cursor.fetchall()]


def _copy_out(archive: ZipFile, table: str, columns: list[str]) -> None:
    with (
        connection.cursor() as cursor,
        # A partitioned table can be copied only through a query.
        cursor.copy(copy_statement(table, columns, "COPY (SELECT {columns} FROM {table}) TO STDOUT")) as rows,
        archive.open(table, "w", force_zip64=True) as entry,
    ):
        piece = bytearray()
        for row in rows:
            piece += row
            if len(piece) > PIECE_BYTES:
                entry.write(piece)
                piece.clear()
        entry.write(piece)
