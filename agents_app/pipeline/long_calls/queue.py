"""The table of long calls, as web workers use it: handing a call over, reading its progress and cancelling it."""

import logging
import uuid
from datetime import datetime
from typing import NamedTuple

from agents_app import database
from agents_app.call_log.tables import OPEN
from agents_app.models.long_calls import LongCall
from agents_app.pipeline.long_calls.checkpoints import Checkpoint
from agents_app.pipeline.rows import GRACE_S
from agents_app.pipeline.values import CheckedCall
from skills_app.core.calls.vocabulary import Report
from skills_app.core.errors import Unavailable

logger = logging.getLogger(__name__)

LONG_CALLS = LongCall._meta.db_table
CHANNEL = "long_calls"

# A long call is first logged with a short deadline, so that the sweeper soon ends one that never reaches the queue.
# This statement queues the call, and gives it and its workflows their real deadlines.
_HAND_OVER = f"""
    WITH extended AS (
        UPDATE {OPEN} AS call SET deadline = now() + make_interval(secs => frame.wait_s)
        FROM unnest(%(ids)s::uuid[], %(waits)s::float8[]) AS frame (id, wait_s)
        WHERE call.id = frame.id AND call.status = 'running'
    ), queued AS (
        INSERT INTO {LONG_CALLS} AS old (call, turn, checkpoint, updated_at)
        VALUES (%(call)s, %(turn)s, %(checkpoint)s, now())
        ON CONFLICT (call) DO UPDATE SET turn = excluded.turn, checkpoint = excluded.checkpoint, runner = NULL
        WHERE old.turn <> excluded.turn
    )
    SELECT pg_notify('{CHANNEL}', '')
"""
_PROGRESS = f"SELECT done, total, message, updated_at FROM {LONG_CALLS} WHERE call = %s"
_CANCEL = f"UPDATE {LONG_CALLS} SET cancelling = true WHERE call = %s RETURNING pg_notify('{CHANNEL}', '')"


class Latest(NamedTuple):
    report: Report
    at: datetime


async def hand_over(call: CheckedCall) -> None:
    """Leave the call to a runner, with any workflows that it is a step of. This never raises."""
    checkpoint = Checkpoint.before(call)
    parameters = {
        "ids": [frame.call_id for frame in checkpoint.frames],
        "waits": [frame.waiting.time_left_s + GRACE_S for frame in checkpoint.frames],
        "call": checkpoint.frames[0].call_id,
        "turn": uuid.uuid4(),
        "checkpoint": checkpoint.seal(),
    }
    try:
        await database.pool.query(_HAND_OVER, parameters)
    except Unavailable:  # The write may still have been committed. If it was not, the sweeper ends the call.
        logger.warning("A long call may not have reached the background", extra={"call_id": call.id})


async def latest(call_id: str) -> Latest | None:
    """Return the call's latest progress, or None if it is not running in the background."""
    for row in await database.pool.query(_PROGRESS, [call_id]):
        return Latest(Report(row["done"], row["total"], row["message"]), row["updated_at"])
    return None


async def ask_to_cancel(call_id: str) -> bool:
    """Mark the call for its runner to cancel. Returns False if it is not running in the background."""
    return bool(await database.pool.query(_CANCEL, [call_id]))
