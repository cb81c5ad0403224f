"""What one request may spend on work whose cost its caller controls: schemas, rules, patterns and masking.

Most such work takes microseconds, so it is first tried on the event loop. There, `spend` counts units of work. Once the
request has used up `LOOP_WORK`, it raises `TooMuchForLoop`, and `skills_app.offload` starts the work again in a thread.
In the thread, `spend` checks the processor time instead, and raises `OverBudget` when it runs out. Outside a request,
`spend` does nothing.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import thread_time
from typing import Any

from msgspec import Struct

SECONDS = 2.0
PATTERN_SECONDS = 0.25
MEMORY_BYTES = 512 * 1024 * 1024
LOOP_WORK = 10_000
"""How much work one request may do on the event loop. A unit of work takes about a microsecond."""

Isolate = Callable[..., Any]
"""Called with a budget, a function and its arguments, it runs the function in a process that it can kill."""


class TooMuchForLoop(Exception):
    pass


class OverBudget(Exception):
    pass


class Budget:
    """The time and work that one request may still spend. All the calls of a batch share one budget."""

    seconds = SECONDS
    pattern_seconds = PATTERN_SECONDS
    loop_work = LOOP_WORK

    def renewed(self) -> "Budget":
        """A fresh allowance of time, for checks that must be repeated through no fault of the caller.

        The loop's share is not renewed, so work that already had to leave the event loop goes straight to a thread.
        """
        budget = Budget()
        budget.loop_work = self.loop_work
        return budget


class _Meter(threading.local):
    """The budget that this thread is spending from."""

    budget: Budget | None = None
    deadline: float | None = None
    """When the budget runs out, measured in this thread's processor time. None on the event loop."""
    isolate: Isolate | None = None


meter = _Meter()


def spend(work: int) -> None:
    if (budget := meter.budget) is None:
        return
    if meter.deadline is None:
        budget.loop_work -= work
        if budget.loop_work < 0:
            raise TooMuchForLoop
    elif thread_time() > meter.deadline:
        raise OverBudget


def is_on_loop() -> bool:
    return meter.budget is not None and meter.deadline is None


@contextmanager
def off_loop(budget: Budget, isolate: Isolate | None = None) -> Iterator[None]:
    """Charge this thread's processor time to the budget."""
    meter.budget, meter.deadline, meter.isolate = budget, thread_time() + budget.seconds, isolate
    try:
        yield
    finally:
        budget.seconds = meter.deadline - thread_time()
        meter.budget = meter.deadline = meter.isolate = None


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Run the function in another process, which can be killed when the budget runs out.

    This is for compiled code, which never calls `spend` and blocks all other threads while it runs.
    """
    budget, deadline, isolate = meter.budget, meter.deadline, meter.isolate
    assert budget and deadline is not None and isolate
    budget.seconds = deadline - thread_time()
    try:
        if budget.seconds <= 0:
            raise OverBudget
        return isolate(budget, function, *arguments)
    finally:
        meter.deadline = thread_time() + budget.seconds


class Size(Struct):
    values: int
    chars: int
    depth: int


def size_of(value: Any, most_values: float = float("inf")) -> Size:
    """How many values and characters a JSON value holds, and how deep it is. Counting stops at `most_values`."""
    values, chars, depth, level = 1, 0, 0, [value]
    while True:
        inner: list[Any] = []
        for each in level:
            if isinstance(each, str):
                chars += len(each)
            elif isinstance(each, (dict, list, tuple)):
                values += len(each)
                if values > most_values:
                    return Size(values, chars, depth)
                if isinstance(each, dict):
                    inner += each.values()
                    chars += sum(map(len, each))
                else:
                    inner += each
        if not inner:
            return Size(values, chars, depth)
        depth, level = depth + 1, inner


def is_heavy(value: Any) -> bool:
    """Whether going through a JSON value is too much for the event loop."""
    return work_for(value) > LOOP_WORK


def work_for(value: Any) -> int:
    """Estimate the units of work needed to check or mask a JSON value.

    For a value that is too large for the event loop, it stops counting early and returns some number above `LOOP_WORK`.
    """
    if isinstance(value, str):
        return 2 + len(value) // 4
    size = size_of(value, LOOP_WORK // 2)
    return 2 * size.values + size.chars // 4
