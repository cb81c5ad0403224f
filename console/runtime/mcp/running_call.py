"""Follows a running call for its MCP client: passes on its progress and questions, and decides when to answer."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from agents_app import background, pipeline
from agents_app.pipeline import Answer
from agents_app.pipeline.long_calls.watchers import Watcher
from console.runtime import streams
from console.runtime.mcp import elicitation
from skills_app.core.calls.vocabulary import Caller, Report, Status
from skills_app.core.errors import Unavailable

WAIT_S = 600
# Clients commonly give up after a minute, even if they are sent progress.
LONG_CALL_WAIT_S = 25
_MAX_UNSENT = 1000
_SMALLEST_STEP = 0.001


class Client(NamedTuple):
    """What a request's headers and `_meta` say of its client."""

    revision: str = ""
    can_ask: bool = False
    has_tasks: bool = False
    asks_in_stream: bool = False
    """True for an older client, which is asked on the open response stream.

    A client of the current revision is answered with `input_required` instead, and calls again.
    """


class Stream:
    """The messages that go out before a request's answer. The response becomes a stream only if there are any."""

    def __init__(self, progress_token: str | int | None) -> None:
        self.progress_token = progress_token
        self.unsent: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        """None is put in after the last message."""
        self.is_open = True
        self._report, self._offset, self._last_sent = Report(), 0.0, -1.0

    def progress(self, report: Report) -> None:
        """Send progress. MCP needs a number that only grows, so a workflow's next step continues from the last."""
        if self.progress_token is None or report == self._report or self.unsent.qsize() > _MAX_UNSENT:
            return
        if (report.done or 0) < (self._report.done or 0):
            self._offset = self._last_sent
        self._report, self._last_sent = (
            report,
            max(self._offset + (report.done or 0), round(self._last_sent + _SMALLEST_STEP, 6)),
        )
        params: dict[str, Any] = {"progressToken": self.progress_token, "progress": self._last_sent}
        params |= {"total": max(self._offset + report.total, self._last_sent)} if report.total is not None else {}
        params |= {"message": report.message} if report.message else {}
        self.unsent.put_nowait({"method": "notifications/progress", "params": params})


class Follower(Watcher):
    def __init__(self, caller: Caller, client: Client) -> None:
        super().__init__(client.can_ask)
        self.is_involved = False
        """Whether this request asked or answered a question. It then waits for a short call's result."""
        self.stream: Stream | None = None
        self._caller, self._client = caller, client
        self._asking: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def progress(self, report: Report) -> None:
        if self.stream:
            self.stream.progress(report)

    def asking(self, call_id: str) -> None:
        if not self._asking.done():
            self._asking.set_result(call_id)

    def can_wait(self) -> bool:
        return not streams.closing.is_set()

    async def start(self, work: Callable[[Watcher], Coroutine[Any, Any, Answer]]) -> Answer:
        """Run the call and return its answer.

        If the skill asks a question first, return the call's present state at once. The call keeps running.
        """
        running = background.calls.spawn(work(self))
        either: list[asyncio.Future[Any]] = [running, self._asking]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            return running.result()
        self.is_involved = True
        return await pipeline.lookup(self._asking.result(), self._caller)

    async def stay_with(self, answer: Answer) -> Answer:
        """Poll the log while it is worth waiting, then return the call's state. Any worker may be running it."""
        since, asked = time.monotonic(), set[str]()
        while True:
            requests = elicitation.for_stream(answer) if self.can_ask else {}
            if self.stream and self._client.asks_in_stream:
                for request_id in requests.keys() - asked:
                    self.stream.unsent.put_nowait({"id": request_id} | requests[request_id])
                    since, self.is_involved = time.monotonic(), True
                asked.update(requests)
            if (waited_s := time.monotonic() - since) >= self._longest_wait_s(answer, bool(requests)):
                return answer
            if answer.progress:
                self.progress(answer.progress)
            await asyncio.sleep(min(0.05 + waited_s / 10, 0.5))
            with contextlib.suppress(Unavailable):
                answer = await pipeline.lookup(answer.call_id, self._caller)

    def _longest_wait_s(self, answer: Answer, has_requests: bool) -> float:
        """How long this request should wait for a call in this state. 0 means that it is answered now."""
        stream = self.stream
        if stream and not stream.is_open:
            return 0
        if has_requests:
            return WAIT_S if stream and self._client.asks_in_stream and self.can_wait() else 0
        if answer.status is not Status.RUNNING or self._client.has_tasks:
            return 0
        if answer.progress:
            return LONG_CALL_WAIT_S if stream and stream.progress_token is not None and self.can_wait() else 0
        return WAIT_S if self.is_involved else 0


async def take_reply(message: dict[str, Any], caller: Caller) -> None:
    """Record an older client's reply. It may reach any worker, and the worker with the stream finds it in the log."""
    follower = Follower(caller, Client(can_ask=True))
    await elicitation.take_reply(message, caller, follower)
