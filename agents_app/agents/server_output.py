"""What stdio MCP servers printed, and why they ended. Any worker stores it, and the connection's page shows it.

Output may repeat what a user sent. So it is kept as that user's memo: encrypted, soon gone, and erased with the user.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from agents_app import database, memos
from agents_app.models import Memo
from skills_app import encryption
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.core.text import Text
from skills_app.executors.base import ServerOutput
from skills_app.models import Connection

LIFETIME = timedelta(days=1)
KEPT = 3
"""For each connection, this many problems are kept, and the output of this many processes that had none."""


class Note(NamedTuple):
    at: datetime
    problem: str | None
    output: str


async def keep(news: ServerOutput) -> None:
    await database.in_thread(_store, news)


def latest_notes(actor: Actor, connection: Connection) -> list[Note]:
    """The newest comes first. Only those who may change the connection see them."""
    if not connection.command or not policy.may(actor, Verb.CHANGE, connection):
        return []
    rows = Memo.objects.filter(key__startswith=_prefix(connection.name), expires_at__gt=timezone.now())
    return [_note(row) for row in rows.order_by("-expires_at")]


def forget_notes(connection: Connection) -> None:
    Memo.objects.filter(key__startswith=_prefix(connection.name)).delete()


def _store(news: ServerOutput) -> None:
    """A problem is stored apart from plain output, so that the next start does not wipe it out."""
    session = memos.key_of(news.topic)
    plain, problems = f"{_prefix(news.connection)}plain ", f"{_prefix(news.connection)}problem "
    group = problems if news.problem else plain
    problem = news.problem and [news.problem.template, news.problem.values]
    fields = {"agent": news.topic.agent, "user": news.topic.user, "expires_at": timezone.now() + LIFETIME}
    memo = Memo(key=group + session, sealed=encryption.seal([problem, news.output]), **fields)
    Memo.objects.bulk_create([memo], update_conflicts=True, unique_fields=["key"], update_fields=["sealed", *fields])
    older = Memo.objects.filter(key__startswith=group).order_by("-expires_at").values_list("key", flat=True)[KEPT:]
    Memo.objects.filter(key__in=[*older, *([plain + session] if news.problem else [])]).delete()


def _note(row: Memo) -> Note:
    problem, output = encryption.unseal(row.sealed)
    return Note(row.expires_at - LIFETIME, problem and Text(problem[0], **problem[1]), output)


def _prefix(connection: str) -> str:
    return f"output {encryption.fingerprint(connection)} "
