"""The Celery workers, the scheduler that gives them their regular jobs, and the runner of long calls."""

import asyncio
import logging
import os
import signal
import socket
import sys
import time
from functools import partial
from importlib import import_module
from typing import Any

import psycopg
from celery.app import trace
from celery.beat import ScheduleEntry, Scheduler, SchedulingError
from celery.worker import WorkController
from django.conf import settings
from kombu import Queue

from agents_app.pipeline.long_calls import runner
from console.celery import QUICK, SLOW, THREADS, app, beat_schedule, load_tasks
from console.server.launcher.supervisor import Child
from console.server.launcher.web import allow_many_connections

logger = logging.getLogger(__name__)


def workers(queues: list[str]) -> list[Child]:
    _load_before_forking()
    children = [Child(f"worker-{queue}", partial(_work, queue)) for queue in queues]
    if SLOW in queues:
        children.append(Child("long-calls", _run_long_calls, grace_s=runner.DRAIN_S + 15))
    return children


def scheduler() -> Child:
    _load_before_forking()
    return Child("scheduler", _schedule)


def _load_before_forking() -> None:
    """Otherwise each child would import these by itself, and keep a copy of its own in memory."""
    load_tasks()
    import_module("console.server.postgres.broker")


def _run_long_calls() -> None:
    async def serve() -> None:
        long_calls = runner.Runner()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, long_calls.stop)
        await long_calls.serve()

    allow_many_connections()
    asyncio.run(serve())


def _stop_gently(*_: object) -> None:
    """Stop by raising SystemExit, on which Celery lets the running tasks finish."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()


def _work(queue: str) -> None:
    signal.signal(signal.SIGTERM, _stop_gently)
    if queue == QUICK:
        _drop_backlog()
    name = f"{queue}-{os.getpid()}@{socket.gethostname()}"
    trace.setup_worker_optimizations(app, name)
    WorkController(
        app=app,
        hostname=name,
        queues=[queue],
        pool_cls="threads",
        concurrency=THREADS[queue],
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()


def _drop_backlog() -> None:
    """Empty the quick queue. Its jobs are all sent again within seconds, and old ones would delay the guard."""
    with app.connection_for_write() as broker:
        queue = Queue(QUICK, channel=broker.ensure_connection().default_channel)
        queue.queue_declare()
        queue.purge()


def _schedule() -> None:
    """Any number of schedulers may run. The one that holds the lock sends the jobs, and the others wait for it."""
    app.conf.beat_schedule = beat_schedule()
    while True:
        try:
            with psycopg.connect(settings.DATABASE_CONNINFO, autocommit=True) as lock_session:
                while lock_session.execute("SELECT pg_try_advisory_lock(hashtext('scheduler'))").fetchone() != (True,):
                    time.sleep(1)
                _send_jobs(lock_session)
        except (psycopg.OperationalError, SchedulingError) as error:
            logger.warning("The scheduler will try again: %s", str(error).partition("\n")[0])
            time.sleep(2)


class _Beat(Scheduler):
    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        """Raise if the broker is down. Celery's own version logs a long traceback for every job instead."""
        self.apply_async(entry, producer=producer, advance=False)


def _send_jobs(lock_session: psycopg.Connection) -> None:
    beat = _Beat(app, max_interval=1)
    try:
        while True:
            lock_session.execute("SELECT 1")  # Raises if the session has ended, which also releases the lock.
            time.sleep(max(beat.tick() or 0, 0))
    finally:
        beat.connection.release()
