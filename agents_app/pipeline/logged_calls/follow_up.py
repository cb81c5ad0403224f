"""Lets a client read the state of a call that it made earlier, and reply to that call's questions."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.long_calls import queue
from agents_app.pipeline.request import Answer
from agents_app.snapshot.refresh import snapshots
from skills_app.core.calls.vocabulary import Caller


class Standing(NamedTuple):
    answer: Answer
    fault: bool
    """Whether something broke or timed out, as opposed to the skill's system refusing the request."""
    created_at: datetime
    updated_at: datetime


async def standing(call_id: str, caller: Caller) -> Standing:
    await snapshots.fresh_for(caller)
    call = await stored.fetch_own(call_id, caller, own_only=True)
    answer, created_at = await call.with_files(), datetime.fromtimestamp(call.row["at"], UTC)
    latest = await queue.latest(call_id) if answer.progress else None
    return Standing(
        answer, call.row["fault"], created_at, latest.at if latest else call.row["finished_at"] or created_at
    )


async def reply(call_id: str, caller: Caller, replies: Mapping[str, Any]) -> None:
    """Pass on the user's replies to a running skill's questions, by their ids in `Answer.questions`."""
    await snapshots.fresh_for(caller)
    call = await stored.fetch_own(call_id, caller, own_only=True)
    await call.questions.reply(replies)
