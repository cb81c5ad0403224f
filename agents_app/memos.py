"""Small facts about a caller that all web workers share, since the next request may reach any of them.

Memos hold a user's session with an MCP server, the hidden values in a user's message, and the latest chat request.
"""

from collections.abc import Callable
from typing import Any

from agents_app import database
from agents_app.models import Memo
from skills_app import encryption
from skills_app.executors.base import Topic

MEMOS = Memo._meta.db_table

_READ = f"SELECT sealed, expires_at > now() AS current FROM {MEMOS} WHERE key = %s"
# This writes only if no other worker has changed the row since it was read.
_WRITE = f"""
    INSERT INTO {MEMOS} AS memo (key, agent, "user", sealed, expires_at)
    VALUES (%s, %s, %s, %s, now() + make_interval(secs => %s))
    ON CONFLICT (key) DO UPDATE SET sealed = excluded.sealed, expires_at = excluded.expires_at WHERE memo.sealed = %s
    RETURNING key
"""


def key_of(topic: Topic) -> str:
    return encryption.fingerprint(ascii((topic.agent, topic.user, topic.about)))


async def read(topic: Topic) -> Any:
    """None if there is no such memo, or it has expired."""
    return await update(topic, lambda value: value)


async def update(topic: Topic, change: Callable[[Any], Any]) -> Any:
    """Replace the memo's value by `change(value)`, and return that. If the value changes, its lifetime starts again.

    If another worker writes in between, `change` is called again with that worker's value.
    """
    key = key_of(topic)
    while True:
        row = next(iter(await database.pool.query(_READ, [key])), None)
        old = encryption.unseal(row["sealed"]) if row and row["current"] else None
        if (new := change(old)) == old:
            return old
        values = [key, topic.agent, topic.user, encryption.seal(new), topic.lifetime_s, row["sealed"] if row else ""]
        if await database.pool.query(_WRITE, values):
            return new
