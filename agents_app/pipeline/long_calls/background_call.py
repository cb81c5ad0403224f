"""One long call in its runner. It resumes from its checkpoint, and stores a new one before anything is sent."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from msgspec import structs

from agents_app import database
from agents_app.call_log.tables import OPEN
from agents_app.pipeline import errors
from agents_app.pipeline.logged_calls import stored
from agents_app.pipeline.logged_calls.sealed import Sealed
from agents_app.pipeline.long_calls.checkpoints import Checkpoint, Frame, Phase
from agents_app.pipeline.long_calls.queue import LONG_CALLS
from agents_app.pipeline.long_calls.watchers import Stop, Watch, Watcher
from agents_app.pipeline.run import carry_out
from agents_app.pipeline.values import CheckedCall, Place, Stage
from agents_app.pipeline.workflow import Paused
from agents_app.snapshot.refresh import snapshots
from skills_app.core.calls.vocabulary import Report, Status
from skills_app.core.errors import NotFound, Unavailable
from skills_app.executors.base import Delivery, Failure

logger = logging.getLogger(__name__)

T = TypeVar("T")

_RETRY_S = 1
_SAVE = f"""
    UPDATE {LONG_CALLS} SET checkpoint = %(checkpoint)s, checkpoints = %(number)s
    WHERE call = %(call)s AND turn = %(turn)s AND runner = %(runner)s AND checkpoints <= %(number)s
    RETURNING call
"""
_REMOVE = f"DELETE FROM {LONG_CALLS} WHERE call = %(call)s AND turn = %(turn)s AND runner = %(runner)s"
_GIVE_UP = f"UPDATE {OPEN} SET deadline = now() WHERE id = ANY(%s::uuid[]) AND status = 'running'"

# There are fewer slots than the pool has sessions. When a thousand calls start together they wait here, and not in the
# pool, whose timeout would fail them.
_postgres_slots = asyncio.Semaphore(4)


async def _with_retries(work: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            async with _postgres_slots:
                return await work()
        except Unavailable:
            await asyncio.sleep(_RETRY_S)


class BackgroundCall(Watcher):
    in_background = True

    def __init__(self, row: database.DictRow) -> None:
        super().__init__()
        self.call_id: str = row["call"]
        self.report: Report | None = None
        """The latest progress, until the runner has stored it."""
        self.stop: Stop | None = Stop.CANCELLED if row["cancelling"] else None
        self.must_leave = False
        """The runner is stopping. It hands the call over as soon as another runner could safely resume it."""
        self._row, self._checkpoints = row, row["checkpoints"]
        self._key = {name: row[name] for name in ("call", "turn", "runner")}
        self._taken_over: Checkpoint | None = None
        self._watch: _BackgroundWatch | None = None

    async def run(self) -> None:
        frames: list[Frame] = []
        try:
            self._taken_over = Checkpoint.unseal(self._row["checkpoint"])
            frames = self._taken_over.frames
            self.can_ask = frames[0].waiting.can_ask
            if (await _with_retries(partial(stored.fetch, self.call_id))).row["status"] == Status.RUNNING:
                await self._resume(frames)
        except NotFound:
            pass  # The call was erased from the log.
        except Exception:
            logger.exception("A long call could not be taken up", extra={"call_id": self.call_id})
            ids = [self.call_id, *(frame.call_id for frame in frames)]
            await _with_retries(partial(database.pool.query, _GIVE_UP, [ids]))
        if self.stop is not Stop.LEFT:
            await _with_retries(partial(database.pool.query, _REMOVE, self._key))

    def progress(self, report: Report) -> None:
        self.report = report

    def watch(self, call: CheckedCall, delivery: Delivery) -> Watch:
        checkpoint, earlier = Checkpoint.before(call), self._taken_over
        if earlier and earlier.phase is not Phase.READY and earlier.frames[-1].call_id == call.id:
            checkpoint = structs.replace(earlier, frames=checkpoint.frames)
        elif call.place:
            self.report = Report()  # The step before has ended, and its progress says nothing about this one.
        self._watch = _BackgroundWatch(self, call, delivery, checkpoint)
        return self._watch

    def end(self, stop: Stop) -> None:
        self.stop = self.stop or stop
        if self._watch:
            self._watch.interrupt(self.stop)

    def leave(self) -> None:
        self.must_leave = True
        if self._watch and self._watch.can_be_left:
            self.end(Stop.LEFT)

    async def save(self, checkpoint: Checkpoint) -> None:
        self._checkpoints += 1
        parameters = self._key | {"checkpoint": checkpoint.seal(), "number": self._checkpoints}
        if not await _with_retries(partial(database.pool.query, _SAVE, parameters)):
            self.stop = None  # Another runner has taken the call over, and now decides how it ends.
            self.end(Stop.LEFT)

    async def _resume(self, frames: list[Frame], place: Place | None = None) -> Stage:
        frame, *inner = frames
        snapshot, row = await _with_retries(snapshots.fresh), await _with_retries(partial(stored.fetch, frame.call_id))
        waiting = frame.waiting
        waiting = structs.replace(waiting, time_left_s=waiting.time_left_s - max(0, time.time() - waiting.since))
        row.sealed = Sealed({"notes": frame.notes}, waiting)
        call = await _with_retries(partial(row.revive, snapshot, place, self))
        assert self._taken_over
        if not inner and row.row["status"] != Status.RUNNING and self._taken_over.phase is Phase.READY:
            # The log says that this step has ended. Treat it as sent, so that it is not run again.
            self._taken_over = structs.replace(self._taken_over, phase=Phase.SENT)
        progress = waiting.progress
        paused = Paused(progress, frame.duration_ms, partial(self._resume, inner)) if progress else None
        ended = await carry_out(snapshot, call, paused)
        return ended.call, ended.outcome


class _BackgroundWatch(Watch):
    def __init__(self, owner: BackgroundCall, call: CheckedCall, delivery: Delivery, checkpoint: Checkpoint) -> None:
        super().__init__(owner, call)
        self._owner, self._checkpoint = owner, checkpoint
        self.can_be_left = checkpoint.phase is Phase.POLLING
        self.url, self.stop = checkpoint.url, owner.stop
        self.earlier_s = time.time() - checkpoint.started_at
        delivery.sent, delivery.waited = checkpoint.phase is not Phase.READY, True
        delivery.check_access = partial(self._before_sending, delivery.check_access)

    async def begin(self) -> None:
        if self._checkpoint.phase is Phase.SENT:
            raise Failure(errors.interrupted(self._call.definition), uncertain=True)
        await self._enter_phase(self._checkpoint.phase, store=bool(self._call.place))

    async def remember(self, url: str) -> None:
        self.url = url
        await self._enter_phase(Phase.POLLING)

    async def _before_sending(self, check_access: Callable[[], Awaitable[None]]) -> None:
        await self._enter_phase(Phase.SENT)
        async with _postgres_slots:
            await check_access()
        await self._raise_if_stopped()

    async def _enter_phase(self, phase: Phase, *, store: bool = True) -> None:
        self.can_be_left = False
        self._checkpoint = structs.replace(self._checkpoint, phase=phase, url=self.url)
        if store:
            await self._owner.save(self._checkpoint)
        self.can_be_left = phase is not Phase.SENT
        if self._owner.must_leave:
            self._owner.leave()
        await self._raise_if_stopped()

    async def _raise_if_stopped(self) -> None:
        if self.stop:
            await asyncio.sleep(_RETRY_S)  # `interrupt` set the timeout to zero, so it fires during this sleep.
            raise Failure(errors.interrupted(self._call.definition), uncertain=bool(self.url))
