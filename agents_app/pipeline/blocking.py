"""The pipeline for code that has no event loop: a Celery task or a command."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine
from contextlib import ExitStack
from typing import Any, TypeVar

from anyio.from_thread import start_blocking_portal

from agents_app.pipeline import worker

T = TypeVar("T")

_starting = threading.Lock()
_started = ExitStack()


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run this on the process's pipeline. If there is none yet, one is started in a thread, and runs until `stop`."""
    with _starting:
        if worker.loop is None:
            with ExitStack() as stack:
                portal = stack.enter_context(start_blocking_portal())
                stack.enter_context(portal.wrap_async_context_manager(worker.running()))
                _started.enter_context(stack.pop_all())
    assert worker.loop is not None
    return asyncio.run_coroutine_threadsafe(work, worker.loop).result()


@atexit.register
def stop() -> None:
    """End the pipeline that `wait_for` started, for good. A command does this before its embedded database stops."""
    _started.close()
