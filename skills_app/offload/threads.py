"""Threads for heavy work. An agent uses one at a time, so its requests queue behind its own and nobody else's.

They are not asyncio's default threads, which must stay free for the ORM.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from skills_app.core.budget import Budget, TooMuchForLoop, is_heavy, meter, off_loop, work_for
from skills_app.core.values import jsontext
from skills_app.offload.processes import isolate

T = TypeVar("T")

THREADS = 4

_threads = ThreadPoolExecutor(THREADS, "heavy", initializer=jsontext.always_encode_in_pieces)
_agent_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


async def in_thread(agent: str, work: Callable[..., T], *arguments: Any) -> T:
    """Run `work` in a thread, with no time limit. Use it only if the size of its input is already limited."""
    async with _agent_locks.setdefault(agent, asyncio.Lock()):
        return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)


async def by_size(agent: str, reads: Any, work: Callable[..., T], *arguments: Any) -> T:
    """Run `work` with no time limit. It goes to a thread only if `reads`, the JSON that it goes through, is large."""
    return await in_thread(agent, work, *arguments) if is_heavy(reads) else work(*arguments)


async def within(budget: Budget, agent: str, reads: Any, work: Callable[..., T], *arguments: Any) -> T:
    """Run `work` on the loop if it is light, and otherwise in a thread. `reads` is the JSON that it goes through.

    It may be started twice, so it must change nothing. In the thread, `OverBudget` may be raised inside it.
    """
    if reads is not None and budget.loop_work > 0:
        budget.loop_work -= work_for(reads)
    if budget.loop_work > 0:
        meter.budget = budget
        try:
            return work(*arguments)
        except TooMuchForLoop:
            pass
        finally:
            meter.budget = None
    return await off_loop_within(budget, agent, work, *arguments)


async def off_loop_within(budget: Budget, agent: str, work: Callable[..., T], *arguments: Any) -> T:
    return await in_thread(agent, _metered, budget, work, arguments)


async def finishing(budget: Budget, agent: str, work: Callable[..., T], *arguments: Any) -> T:
    """Run `work` with no time limit, in a thread only if the request has used up its share of the event loop."""
    return work(*arguments) if budget.loop_work > 0 else await in_thread(agent, work, *arguments)


def _metered(budget: Budget, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    with off_loop(budget, isolate):
        return work(*arguments)
