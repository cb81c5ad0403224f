"""Kombu's Postgres transport, connected exactly as the rest of the server is."""

from django.conf import settings
from kombu.transport import pgmq
from pgmq import PGMQueue
from psycopg_pool import ConnectionPool


class Transport(pgmq.Transport):
    def _create_pgmq_client(self) -> PGMQueue:
        # Left to itself, pgmq rebuilds the address without `sslmode` and reads another application's DATABASE_URL.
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
        client = PGMQueue(conn_string=None, pool=pool, init_extension=False)
        client._own_pool = True  # so that closing the client closes the pool
        return client
