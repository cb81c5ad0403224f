"""What a web worker starts before its first call, and finishes after its last."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from agents_app import background, database
from agents_app.call_log.writing.writer import call_log
from agents_app.picks.notes import notes
from agents_app.pipeline.execute import executors
from agents_app.pipeline.logged_calls import late_answers
from agents_app.snapshot.refresh import snapshots
from skills_app import tracing
from skills_app.core.errors import Unavailable

DRAIN_S = 60

loop: asyncio.AbstractEventLoop | None = None
"""The event loop on which this process's pipeline runs."""


@asynccontextmanager
async def running() -> AsyncIterator[None]:
    global loop
    loop = asyncio.get_running_loop()
    tracing.start()
    await database.pool.open()
    with suppress(Unavailable):  # The worker then starts unready, and loads when Postgres is back.
        await snapshots.reload()
    snapshots.start(on_load=lambda snapshot: executors.follow(snapshot.connections))
    notes.start()
    call_log.start(on_late=lambda state: background.calls.spawn(late_answers.record_patiently(state)))
    try:
        yield
    finally:
        await background.calls.close(DRAIN_S)
        await call_log.writable()
        await notes.store()
        await background.chores.close()
        await executors.close()
        await database.pool.close()
        tracing.stop()


async def ready() -> bool:
    return snapshots.current.revision >= 0 and await call_log.writable()
