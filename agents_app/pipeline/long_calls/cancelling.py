"""Cancelling a long call. Its runner stops it, and writes how it ended."""

import asyncio
import time

from agents_app import database
from agents_app.call_log.selectors import get_call
from agents_app.pipeline.held_calls import decisions
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.logged_calls.stored import StoredCall
from agents_app.pipeline.long_calls import queue
from agents_app.pipeline.request import Answer
from agents_app.snapshot.refresh import snapshots
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb, require
from skills_app.core.calls.vocabulary import Caller, Channel, Status
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.models import AuditRecord

_WAIT_S, _LOOK_AGAIN_S = 3, 0.05
_UNDER_WAY = (Status.RUNNING, Status.READY)


async def cancel(actor: Actor, call_id: str) -> Answer:
    """Cancel a call as an operator. This takes an editor's rights, since an approver only decides held calls.

    A step's id cancels its workflow, and a call that has ended stays as it is.
    """
    call = await (await stored.fetch(call_id)).outermost()
    for each in dict.fromkeys([call_id, call.row["id"]]):
        await database.in_thread(_require_right, actor, each)
    if await _ask_runner_to_stop(call):
        record = {"actor": actor.name, "action": "call.cancel", "skill": call.row["skill"], "target": call.row["id"]}
        await database.in_thread(AuditRecord.objects.create, **record)
        call = await _wait_until_stopped(call)
    if asked := _held_step(call):
        return await decisions.decide(actor, asked, approve=False)
    return await call.with_files(contents=False)


async def cancel_own(caller: Caller, call_id: str) -> Answer:
    """Cancel a call as its agent, for the call's own user. One that waits for that user's confirmation is declined."""
    await snapshots.fresh_for(caller)
    call = await (await stored.fetch_own(call_id, caller, own_only=True)).outermost()
    if Channel(call.row["channel"]).is_experiment:
        raise stored.no_such_call()
    if await _ask_runner_to_stop(call):
        call = await _wait_until_stopped(call)
    if asked := _held_step(call):
        return await decisions.relay_decision(caller, asked, approve=False)
    return await call.with_files(contents=False)


def _require_right(actor: Actor, call_id: str) -> None:
    require(actor, Verb.SETTLE, get_call(actor, call_id))


async def _ask_runner_to_stop(call: StoredCall) -> bool:
    """Returns False if the call is not running. Raises `Conflict` if it runs, but not in the background."""
    if call.answer.status not in _UNDER_WAY:
        return False
    if (
        await queue.ask_to_cancel(call.row["id"])
        or (await stored.fetch(call.row["id"])).answer.status not in _UNDER_WAY
    ):
        return True
    message = Text("Only a call that runs in the background can be cancelled.")
    raise Conflict(message, Text("Wait for its result or its timeout."), code="NOT_CANCELLABLE")


async def _wait_until_stopped(call: StoredCall) -> StoredCall:
    """Wait briefly, and return the call. If no runner is up, the call is still running, and stops when one starts."""
    until = time.monotonic() + _WAIT_S
    while call.answer.status is Status.RUNNING and time.monotonic() < until:
        await asyncio.sleep(_LOOK_AGAIN_S)
        call = await stored.fetch(call.row["id"])
    return call


def _held_step(call: StoredCall) -> str | None:
    return call.confirmation["call_id"] if call.answer.status is Status.AWAITING_CONFIRMATION else None
