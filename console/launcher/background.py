"""The Celery workers, and the scheduler that gives them their regular jobs."""

import logging
import os
import signal
import socket
import sys
import time
from functools import partial

import psycopg
from celery.app import trace
from celery.beat import Scheduler
from celery.worker import WorkController
from django.conf import settings

from console.celery import THREADS, app, beat_schedule, load_tasks
from console.launcher.supervisor import Child

logger = logging.getLogger(__name__)


def workers(queues: list[str]) -> list[Child]:
    load_tasks()
    return [Child(f"worker-{queue}", partial(_work, queue)) for queue in queues]


def scheduler() -> Child:
    load_tasks()
    return Child("scheduler", _schedule)


def _leave(*_: object) -> None:
    """Celery answers SystemExit by letting the running tasks finish."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()


def _work(queue: str) -> None:
    signal.signal(signal.SIGTERM, _leave)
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


def _schedule() -> None:
    """Any number of schedulers may run. The one that holds the lock sends the jobs, and the others wait for it."""
    app.conf.beat_schedule = beat_schedule()
    while True:
        try:
            with psycopg.connect(settings.DATABASE_CONNINFO, autocommit=True) as holder:
                while holder.execute("SELECT pg_try_advisory_lock(hashtext('scheduler'))").fetchone() != (True,):
                    time.sleep(1)
                _lead(holder)
        except psycopg.OperationalError as error:
            logger.warning("The scheduler is waiting for Postgres: %s", str(error).partition("\n")[0])
            time.sleep(2)


def _lead(holder: psycopg.Connection) -> None:
    beat = Scheduler(app, max_interval=1)
    try:
        while True:
            holder.execute("SELECT 1")  # fails once the lock is lost
            time.sleep(max(beat.tick() or 0, 0))
    finally:
        beat.connection.release()
