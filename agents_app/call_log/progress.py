"""How far a long call has come, as an actor may see it. The message is a payload, like the call's result."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from agents_app.models import Call
from agents_app.models.long_calls import LongCall
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb, may
from skills_app.core.calls.vocabulary import Status


class Progress(NamedTuple):
    done: float | None
    total: float | None
    message: str | None
    updated_at: datetime
    queued: bool
    """No runner has taken it yet."""
    cancelling: bool


def progress_of(actor: Actor, call: Call) -> Progress | None:
    """None unless the call is going on in the background. A step has its workflow's progress."""
    if call.status != Status.RUNNING:
        return None
    if (row := LongCall.objects.defer("checkpoint").filter(call=_outermost(call.id, call.parent)).first()) is None:
        return None
    message = row.message if may(actor, Verb.READ_PAYLOADS, call) else None
    return Progress(row.done, row.total, message, row.updated_at, row.runner is None, row.cancelling)


def _outermost(call_id: UUID, parent: UUID | None) -> UUID:
    if parent is None:
        return call_id
    return _outermost(parent, Call.objects.filter(id=parent).values_list("parent", flat=True).first())
