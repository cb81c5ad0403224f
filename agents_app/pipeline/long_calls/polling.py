"""Follows a job that an HTTP system has accepted, until it ends. The call's timeout or its cancellation stops this."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from agents_app.snapshot.refresh import snapshots
from skills_app.core.text import Text
from skills_app.executors import failures
from skills_app.executors.base import Delivery, Failure, Job, Output, Pending
from skills_app.executors.http.jobs import JobFailed

Run = Callable[[Job], Awaitable[Output]]

_RETRY_S = 2


async def follow(job: Job, pending: Pending, run: Run, remember: Callable[[str], Awaitable[None]] | None) -> Output:
    """Poll the job, and return its result. `remember` is called with the job's address whenever that changes."""
    job.delivery = Delivery()  # Polls get their own, so that the call's stays `sent` whatever happens to them.
    while True:
        if job.listener and pending.report:
            job.listener.progress(pending.report)
        if pending.url != job.url:
            job.url = pending.url
            if remember:
                await remember(job.url)
        await asyncio.sleep(pending.wait_s)
        try:
            _use_latest_credentials(job)
            return await run(job)
        except Pending as still:
            pending = still
        except failures.Transient:
            pending = Pending(job.url, _RETRY_S)
        except Failure as failure:
            failure.uncertain = not isinstance(failure, JobFailed)
            raise


async def cancel(job: Job, url: str, send: Callable[[Job], Awaitable[None]]) -> None:
    """Ask the system to stop the job. Its answer is ignored, since part of the work may be done either way."""
    job.url = url
    with contextlib.suppress(Failure):
        _use_latest_credentials(job)
        await send(job)


def _use_latest_credentials(job: Job) -> None:
    """Use the connection as it is now, since its secret may be replaced while a job runs.

    If its URL has changed too, the executor refuses the job's address.
    """
    (name,) = job.definition.connections
    if (connection := snapshots.current.connections.get(name)) is None:
        raise failures.executor(Text("No connection is called {name}.", name=name))
    job.connections = {name: connection}
