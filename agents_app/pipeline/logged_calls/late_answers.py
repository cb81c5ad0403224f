"""Recording a late answer: a result or a client's report that arrives after the call has timed out."""

import asyncio

from django.db import connection, transaction
from django.utils import timezone

from agents_app import database
from agents_app.call_log.retention import erasure
from agents_app.call_log.writing import statements
from agents_app.call_log.writing.records import State, as_json
from agents_app.models import Call
from agents_app.pipeline.logged_calls import settling
from skills_app.accounts.actor import SYSTEM
from skills_app.core.calls.lifecycle import Event, allows
from skills_app.core.calls.vocabulary import Status
from skills_app.core.errors import Unavailable
from skills_app.models import AuditRecord
from skills_app.notifications.events import CALL_CONFLICT
from skills_app.notifications.outbox import notify

_RETRY_S = 1


async def record_patiently(state: State) -> None:
    """Like `record`, but it retries for as long as Postgres is unreachable."""
    while True:
        try:
            await database.in_thread(record, state)
            return
        except Unavailable:
            await asyncio.sleep(_RETRY_S)


@transaction.atomic
def record(state: State) -> bool:
    """Returns whether the answer was accepted. It replaces the call's status, and keeps its approver and finding."""
    call = settling.lock(state.id)
    if call is None:
        return False
    if call.status == state.status == Status.UNKNOWN:  # No answer yet, but `state` says if the request is still open.
        _write(call, state)
        settling.follow_up(Call.objects.get(id=call.id))
        return False
    if not allows(Event.LATE_ANSWER, call.status, state.status, presumed=call.presumed):
        return False
    _write(call, state)
    conflict = call.finding is not None and call.finding["happened"] != (state.status == Status.OK)
    late_answer = {"status": state.status, "at": timezone.now().isoformat(), "conflict": conflict}
    Call.objects.filter(id=call.id).update(late_answer=late_answer, presumed=False, disputed=conflict)
    if conflict:
        _raise_conflict(call, state.status)
    settling.follow_up(Call.objects.get(id=call.id))
    return True


def _write(call: Call, state: State) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statements.REPLACE, [as_json([state]).decode()])
    erasure.keep_erased(call)


def _raise_conflict(call: Call, status: str) -> None:
    """The agent may have acted on the finding, for example by sending the action again, so a person must look."""
    found = {"happened": status != Status.OK}
    AuditRecord.objects.create(
        actor=SYSTEM.name,
        action="call.conflict",
        skill=call.skill,
        target=str(call.id),
        before=found,
        after={"status": status},
    )
    notify(CALL_CONFLICT, {"call_id": str(call.id), "skill": call.skill, "agent": call.agent, "status": status} | found)
