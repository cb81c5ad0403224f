"""Stores a call's files and the whole of a cut result, and reads them back. An ordinary result never comes here."""

import asyncio
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import structs

from agents_app import database
from agents_app.background import chores
from agents_app.call_log.tables import CALLS
from agents_app.models import Attachment, ResultReader
from agents_app.pipeline.request import Answer, CallRequest
from agents_app.pipeline.values import CheckedCall
from agents_app.snapshot.refresh import snapshots
from skills_app import encryption
from skills_app.accounts.actor import SYSTEM
from skills_app.changes.transaction import change
from skills_app.core.calls.files import TEXTS, File, playable_type
from skills_app.core.calls.paging import Whole
from skills_app.core.errors import Unavailable
from skills_app.core.masking.masker import Masker
from skills_app.core.values import jsontext

ATTACHMENTS = Attachment._meta.db_table

Row = list[Any]

# A call that was erased while it ran has no row, or a stub without a precheck, and must get nothing attached.
_INSERT = f"""
    INSERT INTO {ATTACHMENTS} (call, number, kind, type, name, size, playable, digest, private, facts, content)
    SELECT id, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s FROM {CALLS} WHERE id = %s AND precheck IS NOT NULL
    ON CONFLICT DO NOTHING
"""
_FILES = (
    f"SELECT number, facts, {{content}} AS content FROM {ATTACHMENTS} WHERE call = %s AND number > 0 ORDER BY number"
)
_ONE = f"SELECT number, facts, content FROM {ATTACHMENTS} WHERE call = %s AND number = %s"
_BY_ID = f"""
    SELECT number, facts, content FROM {ATTACHMENTS} JOIN {CALLS} AS made ON made.id = call
    WHERE digest = %(digest)s AND agent = %(agent)s AND "user" = %(user)s AND verified = %(verified)s
        AND %(operator)s IN ('', operator) AND ("user" <> '' OR conversation IN ('', %(conversation)s))
    LIMIT 1
"""
_MAKE_PRIVATE = f"""
    UPDATE {ATTACHMENTS} SET private = true WHERE call = ANY(%s) AND kind IN ('text', 'block') AND NOT private
"""
_OF_STEPS = f"""
    SELECT facts, content FROM {ATTACHMENTS} JOIN {CALLS} AS step ON step.id = call
    WHERE parent = %s AND {ATTACHMENTS}.kind IN ('image', 'audio', 'binary', 'link') ORDER BY step.id, number
"""
# A workflow's file is private if the step's own copy is. The workflow's masker cannot tell that by itself.
_PRIVATE_AS_IN_STEPS = f"""
    UPDATE {ATTACHMENTS} SET private = true WHERE call = %(id)s AND number > 0 AND digest IN (
        SELECT digest FROM {ATTACHMENTS} JOIN {CALLS} AS step ON step.id = call WHERE parent = %(id)s AND private
    )
"""
# Another write may hold the store's lock, and an answer must not wait long for that.
_WAIT_FOR_LISTING_S = 1


def rows_for(answer: Answer, masker: Masker, was_masked: bool) -> Iterator[Row]:
    """Encrypting takes time, so run this in a thread. `was_masked` says that the log hides part of the result."""
    if whole := answer.whole:
        text = jsontext.encode(whole)
        private = was_masked or masker.value(whole.remark) != whole.remark
        content = encryption.seal_bytes(zlib.compress(text, 1))
        yield [Attachment.WHOLE_RESULT, "text", "application/json", "", len(text), "", "", private, "", content]
    for number, file in answer.files.items():
        name, facts = masker.prose(file.name), encryption.seal(structs.replace(file, content=b""))
        if file.kind in TEXTS:
            private = masker.text(written := file.content.decode()) != written
        else:  # A binary file cannot be searched, so it is private if the skill has any sensitive field.
            private = bool(masker.paths) or was_masked
        playable, digest = playable_type(file.content), encryption.fingerprint(file.id)
        content = encryption.seal_bytes(file.content)
        yield [number, file.kind, file.type, name, file.size, playable, digest, private, facts, content]


async def keep(call: CheckedCall, rows: Iterable[Row]) -> None:
    """Store the rows. Raises `Unavailable` if Postgres cannot be reached."""
    for row in rows:
        await database.pool.query(_INSERT, [*row, call.id])
    if call.definition.steps:
        await database.pool.query(_PRIVATE_AS_IN_STEPS, {"id": call.id})


async def list_read_result(request: CallRequest) -> None:
    """Add `read_result` to this agent's lists of tools, from now on."""
    agent = request.caller.agent
    if agent not in snapshots.current.result_readers and not request.channel.is_experiment:
        await asyncio.wait([chores.spawn(_add_reader(agent))], timeout=_WAIT_FOR_LISTING_S)


async def _add_reader(agent: str) -> None:
    def add() -> None:
        with change(SYSTEM):
            ResultReader.objects.get_or_create(agent=agent)

    try:
        await database.in_thread(add)
        await snapshots.fresh()
    except Unavailable:
        pass  # The agent's next cut result tries again.


async def files_of(call_id: str, *, contents: bool) -> dict[int, File]:
    rows = await database.pool.query(_FILES.format(content="content" if contents else "NULL"), [call_id], binary=True)
    return {row["number"]: await asyncio.to_thread(_file, row) for row in rows}


async def files_of_steps(workflow_id: str) -> list[File]:
    """Return the files of a workflow's steps. Text resources are left out, since they are part of a step's result."""
    rows = await database.pool.query(_OF_STEPS, [workflow_id], binary=True)
    return [await asyncio.to_thread(_file, row) for row in rows]


async def file_of(call_id: str, number: int) -> File | None:
    rows = await database.pool.query(_ONE, [call_id, number], binary=True) if number != Attachment.WHOLE_RESULT else []
    return await asyncio.to_thread(_file, rows[0]) if rows else None


async def file_with_id(file_id: str, request: CallRequest) -> File | None:
    """Find a file that was returned to this agent for this user. In the playground, it must be this operator's too."""
    caller = request.caller
    whose = {"agent": caller.agent, "user": caller.user, "conversation": caller.conversation}
    wanted = {"digest": encryption.fingerprint(file_id), "operator": request.operator, "verified": caller.verified}
    rows = await database.pool.query(_BY_ID, whose | wanted, binary=True)
    return await asyncio.to_thread(_file, rows[0]) if rows else None


async def sealed_whole(call_id: str) -> bytes | None:
    rows = await database.pool.query(_ONE, [call_id, Attachment.WHOLE_RESULT], binary=True)
    return rows[0]["content"] if rows else None


async def make_private(call_ids: list[Any]) -> None:
    """Mark these calls' text attachments as private, after a value in the calls has turned out to be sensitive."""
    await database.pool.query(_MAKE_PRIVATE, [call_ids])


def _file(row: database.DictRow) -> File:
    content = encryption.unseal_bytes(row["content"]) if row["content"] else b""
    return structs.replace(msgspec.convert(encryption.unseal(row["facts"]), File), content=content)


def unseal_whole(sealed: bytes) -> Whole:
    return Whole(**jsontext.reread(zlib.decompress(encryption.unseal_bytes(sealed))))
