"""The store keeps a fingerprint of its secret key, so that a wrong key is noticed at the start, not during a call."""

from django.conf import settings
from django.core.management import CommandError
from django.db import connection, transaction

from console.server.configuration import environment
from skills_app import encryption


def mark() -> str:
    return encryption.fingerprint("key check")


def stored_mark() -> str | None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT max(mark) FROM console_key_check")
        return cursor.fetchone()[0]


def whereabouts() -> str:
    return "AGENT_SKILLS_SECRET_KEY" if environment.text("SECRET_KEY") else str(settings.HOME / "secret_key")


def check() -> None:
    if stored_mark() is None:
        _record_unless_known()
    if stored_mark() != mark():
        raise CommandError(
            f"The secret key in {whereabouts()} is not the one that this store was made with. Put the right one there. "
            "If it is lost, run `agent-skills accept-key`, and then enter each connection's secrets again."
        )


@transaction.atomic
def _record_unless_known() -> None:
    """If two nodes start on a new store with different keys, the first one's key is recorded."""
    with connection.cursor() as cursor:
        cursor.execute("LOCK console_key_check")
        cursor.execute("INSERT INTO console_key_check SELECT %s WHERE NOT EXISTS (TABLE console_key_check)", [mark()])


def replace() -> None:
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM console_key_check")
    check()
