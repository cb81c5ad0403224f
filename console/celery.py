"""The Celery application: its broker, its two queues and its schedule."""

import logging
import ssl
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from celery import Celery
from celery.contrib.django.task import DjangoTask
from django.conf import settings
from django.db import connection, connections
from kombu.exceptions import OperationalError

from console.shared.discovery import declared_in

logger = logging.getLogger(__name__)

# Each queue has its own worker process, so evaluations never delay the guard or the sweeper.
QUICK, SLOW = "quick", "slow"

# A task's short name, the seconds between its runs, and its queue. Every other task goes to the slow queue.
SCHEDULE = {
    "guard": (1, QUICK),
    "sweep": (2, QUICK),
    "deliver_notifications": (2, QUICK),
    "watch": (3, QUICK),
    "roll_up": (10, QUICK),
    "resume": (15, SLOW),
    "forget_submissions": (60, SLOW),
    "forget_sign_ins": (3600, SLOW),
    "prune": (3600, SLOW),
    "check_upstreams": (900, SLOW),
}

# A job never runs twice at once. With one thread more than it has jobs, the quick queue never has to wait.
THREADS = {QUICK: sum(queue == QUICK for _, queue in SCHEDULE.values()) + 1, SLOW: 6}

# Left to itself, Celery checks no certificate for Redis, and not the host's name for RabbitMQ.
TLS = {
    "rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
    # A `server_hostname` of None means the URL's host.
    "amqps": {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": None},
}


class Task(DjangoTask):
    def delay(self, *args: Any, **kwargs: Any) -> Any:
        """If the broker is down, only log a warning. The work is recorded in the store, and `resume` sends it later."""
        try:
            return super().delay(*args, **kwargs)
        except OperationalError as error:
            logger.warning("%s waits for the broker: %s", self.name, error)
            return None

    def after_return(self, *outcome: Any) -> None:
        connections.close_all()  # Return the connection to the pool, which replaces it if it is broken.


def _broker_settings() -> dict[str, Any]:
    if settings.BROKER_URL:
        return {
            "broker_url": settings.BROKER_URL,
            "broker_use_ssl": TLS.get(settings.BROKER_URL.partition(":")[0], False),
            "broker_transport_options": {"visibility_timeout": 300},
        }
    return {
        "broker_url": "pgmq://store",
        "broker_transport": "console.server.postgres.broker:Transport",
        "broker_transport_options": {"visibility_timeout": 300, "wait_time_seconds": 0, "polling_interval": 0.2},
    }


# Celery's Django fix-up would put the working folder first on the import path.
app: "Celery[Any]" = Celery("agent_skills", fixups=[], task_cls=Task)
app.set_default()
app.conf.update(
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_pool_limit=2,
    task_default_queue=SLOW,
    task_ignore_result=True,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=2,
)
app.add_defaults(_broker_settings)


@app.task(name="scheduled")
def scheduled(name: str) -> None:
    """Run a job, unless its last run is still going on some node."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(hashtext(%s))", [f"job:{name}"])
        if not cursor.fetchone()[0]:
            return
    try:
        app.tasks[name].run()
    finally:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(hashtext(%s))", [f"job:{name}"])


def load_tasks() -> None:
    declared_in("agents_app.tasks", "__name__")
    import_module("console.tasks")


def beat_schedule() -> dict[str, dict[str, Any]]:
    names = {name.rpartition(".")[2]: name for name in app.tasks}
    return {
        job: {
            "task": scheduled.name,
            "args": [names[job]],
            "schedule": seconds,
            "options": {"queue": queue, "expires": max(seconds, 5)},  # A run that was missed is dropped.
            # Each job is due at once. Otherwise a server that restarts every hour would never run `prune`.
            "last_run_at": datetime.fromtimestamp(0, UTC),
        }
        for job, (seconds, queue) in SCHEDULE.items()
    }
