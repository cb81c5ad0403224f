"""Tasks in a web worker that outlive the request that started them."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """The work goes on if whoever waits for it is cancelled."""
        return await asyncio.shield(self.spawn(work))

    async def close(self, grace_s: float = 0) -> None:
        if self._running and grace_s:
            await asyncio.wait(self._running, timeout=grace_s)
        for task in self._running:
            task.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=1)


# These tasks run calls. They go on when their client hangs up, and a shutdown waits for them.
calls = Tasks()
# These tasks may simply be cancelled when the worker stops.
chores = Tasks()
