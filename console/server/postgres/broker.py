"""Celery's queues in Postgres, reached with the same connection settings as the rest of the server.

Kombu's documented `conn_string` option is not enough: pgmq keeps only its host, port, database, user and password, so
`sslmode` and client certificates would be dropped silently. This overrides a private method of Kombu instead, and
`test_broker.py` fails if Kombu stops calling it.
"""

import warnings

from django.conf import settings
from kombu.transport import pgmq
from pgmq import PGMQueue
from psycopg_pool import ConnectionPool

# Kombu hides this notice about its own call only while it connects, which fails when two threads connect at once.
warnings.filterwarnings("ignore", r"list_queues\(\) now returns", UserWarning)


class _Client(PGMQueue):
    def close(self) -> None:
        """pgmq leaves a pool that it was given open, but nothing else uses this one."""
        if self.pool:
            self.pool.close()
        super().close()


class Transport(pgmq.Transport):
    def _create_pgmq_client(self) -> PGMQueue:
        pool = ConnectionPool(
            settings.DATABASE_CONNINFO,
            kwargs={"autocommit": True},
            min_size=1,
            max_size=2,
            timeout=5,
            reconnect_timeout=3,
            check=ConnectionPool.check_connection,
            open=True,
        )
        # Without `conn_string=None`, pgmq would read DATABASE_URL, which may belong to another application.
        return _Client(conn_string=None, pool=pool, init_extension=False)
