"""Following a call while it runs. Most calls have no watcher, and pay nothing for any of this."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Callable
from enum import Enum, auto
from typing import Any

from agents_app import database
from agents_app.call_log.tables import OPEN
from agents_app.pipeline.long_calls.questions import Questions
from agents_app.pipeline.values import CheckedCall
from skills_app.core.calls.vocabulary import Report
from skills_app.core.errors import Unavailable
from skills_app.core.text import shortened
from skills_app.core.values.jsontext import storable
from skills_app.executors.base import Delivery

ANSWER_WITHIN_S = 600
MAX_MESSAGE_CHARS = 500
# Only this much of a message is masked. Far less is kept, so a secret that this limit splits is never shown.
_MASKED_CHARS = 100 * MAX_MESSAGE_CHARS
_MOVE_DEADLINES = f"""
    UPDATE {OPEN} SET deadline = deadline + make_interval(secs => %s) WHERE id = ANY(%s::uuid[]) AND status = 'running'
"""


class Watcher:
    """Follows a request's call and each of its steps. This base class ignores progress, and can allow questions."""

    in_background = False

    def __init__(self, can_ask: bool = False) -> None:
        self.can_ask = can_ask
        self.asked_s = 0.0
        """How long the call has waited for its user's replies. That does not count against any timeout."""

    def progress(self, report: Report) -> None:
        pass

    def asking(self, call_id: str) -> None:
        """Called when the call has new questions for its user. `lookup` returns them."""

    def can_wait(self) -> bool:
        return True

    def watch(self, call: CheckedCall, delivery: Delivery) -> "Watch":
        return Watch(self, call)


class Stop(Enum):
    CANCELLED = auto()
    INTERRUPTED = auto()
    LEFT = auto()
    """Another runner goes on with the call, so this one writes nothing about it."""


class Stopped(Exception):
    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class Watch:
    """One skill's run, as its watcher follows it. The executors know it as a `Listener`."""

    def __init__(self, watcher: Watcher, call: CheckedCall) -> None:
        self.without_tokens: Callable[[Any], Any] = lambda value: value
        self.url = ""
        """The address of the job that is being polled."""
        self.earlier_s = 0.0
        """Added to the run's duration: the time spent in other runners, minus the time spent waiting for replies."""
        self.stop: Stop | None = None
        self._watcher, self._call = watcher, call
        self._clock: asyncio.Timeout | None = None
        self._one_at_a_time = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def timeout(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` when the call's time is up, and `Stopped` when it is interrupted."""
        try:
            async with asyncio.timeout(0 if self.stop else self._call.time_left_s) as self._clock:
                yield
        except TimeoutError:
            if self.stop:
                raise Stopped(self.stop) from None
            raise
        finally:
            self._clock = None

    def interrupt(self, stop: Stop) -> None:
        self.stop = stop
        if self._clock and not self._clock.expired():
            self._clock.reschedule(0)

    async def begin(self) -> None:
        """Awaited before the skill's executor runs. It may raise `Failure`."""

    async def remember(self, url: str) -> None:
        self.url = url

    def progress(self, report: Report) -> None:
        message = self._call.masker.text(self.without_tokens(report.message[:_MASKED_CHARS]))
        done, total = (float(n) if n is not None and math.isfinite(n) else None for n in (report.done, report.total))
        self._watcher.progress(Report(done, total, storable(shortened(message, MAX_MESSAGE_CHARS))))

    async def ask(self, forms: dict[str, Any]) -> dict[str, Any] | None:
        if not self._watcher.can_ask:
            return None
        calls = list(self._call.and_workflows())
        questions = Questions(calls[-1].id, self._call.request.caller.agent, self._call.request.caller.user)
        forms = self._call.masker.for_model(self.without_tokens(forms))
        wait_s = max(ANSWER_WITHIN_S, self._call.time_left_s)
        with contextlib.suppress(Unavailable):
            async with self._one_at_a_time, self._paused([call.id for call in calls], wait_s), questions.asking(forms):
                self._watcher.asking(calls[-1].id)
                return await self._replies(questions, wait_s)
        return None

    async def _replies(self, questions: Questions, wait_s: float) -> dict[str, Any] | None:
        asked_at = time.monotonic()
        while self._clock and self._watcher.can_wait() and (waited_s := time.monotonic() - asked_at) < wait_s:
            await asyncio.sleep(min(0.05 + waited_s / 20, 1))
            with contextlib.suppress(Unavailable):
                if replies := await questions.replies():
                    return replies
        return None

    @contextlib.asynccontextmanager
    async def _paused(self, call_ids: list[str], at_most_s: float) -> AsyncIterator[None]:
        """Stop the call's clock meanwhile, and postpone its deadline in the log so that the sweeper does not end it."""
        began, due = time.monotonic(), self._clock and self._clock.when()
        self._set_clock(None)
        try:
            await database.pool.query(_MOVE_DEADLINES, [at_most_s, call_ids])
            try:
                yield
            finally:
                with contextlib.suppress(Unavailable):
                    await database.pool.query(_MOVE_DEADLINES, [time.monotonic() - began - at_most_s, call_ids])
        finally:
            paused_s = time.monotonic() - began
            self._watcher.asked_s += paused_s
            self.earlier_s -= paused_s
            self._set_clock(due and due + paused_s)

    def _set_clock(self, when: float | None) -> None:
        if self._clock and not self._clock.expired() and not self.stop:
            self._clock.reschedule(when)
