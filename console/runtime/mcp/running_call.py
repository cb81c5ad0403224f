"""Stays with a call for its MCP client: passes on its progress and questions, and decides when to answer."""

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
# Clients commonly give up after a minute, whatever progress they hear of.
LONG_CALL_WAIT_S = 25
_MAX_UNSENT = 1000
_NUDGE = 0.001


class Client(NamedTuple):
    """What a request's headers and `_meta` say of its client."""

    revision: str = ""
    can_ask: bool = False
    has_tasks: bool = False
    asks_in_stream: bool = False
    """An older client is asked on the open response. A current one is answered `input_required`, and calls again."""


class Stream:
    """The messages that go out before a request's answer. The response becomes a stream only if there are any."""

    def __init__(self, progress_token: str | int | None) -> None:
        self.progress_token = progress_token
        self.unsent: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        """None follows the last."""
        self.is_open = True
        self._report, self._base, self._sent = Report(), 0.0, -1.0

    def progress(self, report: Report) -> None:
        """MCP wants a number that only grows. So a workflow's next step counts on from where the last one ended."""
        if self.progress_token is None or report == self._report or self.unsent.qsize() > _MAX_UNSENT:
            return
        if (report.done or 0) < (self._report.done or 0):
            self._base = self._sent
        self._report, self._sent = report, max(self._base + (report.done or 0), round(self._sent + _NUDGE, 6))
        params: dict[str, Any] = {"progressToken": self.progress_token, "progress": self._sent}
        params |= {"total": max(self._base + report.total, self._sent)} if report.total is not None else {}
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
        """The call's answer. If the skill asks a question first, the call as it then stands, while it goes on."""
        running = background.calls.spawn(work(self))
        either: list[asyncio.Future[Any]] = [running, self._asking]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            return running.result()
        self.is_involved = True
        return await pipeline.lookup(self._asking.result(), self._caller)

    async def stay_with(self, answer: Answer) -> Answer:
        """The call as it stands when there is no more reason to wait. It may be running in any worker."""
        since, asked = time.monotonic(), set[str]()
        while True:
            requests = elicitation.for_stream(answer) if self.can_ask else {}
            if self.stream and self._client.asks_in_stream:
                for request_id in requests.keys() - asked:
                    self.stream.unsent.put_nowait({"id": request_id} | requests[request_id])
                    since, self.is_involved = time.monotonic(), True
                asked.update(requests)
            if (waited_s := time.monotonic() - since) >= self._patience_s(answer, bool(requests)):
                return answer
            if answer.progress:
                self.progress(answer.progress)
            await asyncio.sleep(min(0.05 + waited_s / 10, 0.5))
            with contextlib.suppress(Unavailable):
                answer = await pipeline.lookup(answer.call_id, self._caller)

    def _patience_s(self, answer: Answer, has_requests: bool) -> float:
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
    """An older client's reply. It may reach any worker, and the one with the stream sees its effect in the log."""
    follower = Follower(caller, Client(can_ask=True))
    await elicitation.take_reply(message, caller, follower)
