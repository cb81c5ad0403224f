"""Upgrades a 0.2.0 store with a large log, kills that midway, starts it again, and checks that every call is whole."""

import argparse
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import psycopg

from bench import pages_data
from tests.harness.server import ROOT, Server
from tests.harness.waiting import wait_until
from tests.system.operations.released.record import KEY

RELEASE = ROOT / "tests/system/operations/released/0.2.0/tables.sql.gz"
_OLD_STORE = """
import gzip, sys
import django, psycopg
from pgmq.install import get_embedded_install_sql
from console.server.configuration import environment

environment.prepare_home()
django.setup()
from console.server.postgres.database import embedded, settings

with embedded.in_use():
    with psycopg.connect(settings.DATABASE_CONNINFO) as session:
        session.execute(get_embedded_install_sql())
        session.execute(gzip.open(sys.argv[1]).read())
    print("ready", flush=True)
    sys.stdin.read()  # Postgres stays up until the benchmark ends.
"""
_COLUMNS = """id, at, agent, skill, version, arm, "user", conversation, message, raw_arguments, arguments, precheck,
    status, error, raw_result, result, duration_ms, deadline, finished_at, sealed"""
_DIGEST = f"SELECT count(*), sum(hashtextextended(ROW({_COLUMNS})::text, 0)) FROM agents_app_call"
_ADD_KEYS = """
    UPDATE agents_app_call SET key = md5(id::text), fingerprint = md5(at::text), sealed = 'an answer'
    WHERE key IS NULL AND at > now() - interval '7 days'
"""


def fill(server, calls):
    span = timedelta(days=pages_data.DAYS)
    shape = {"agents": pages_data.AGENTS, "skills": 5000, "start": datetime.now(UTC) - span, "spacing": span / calls}
    for first in range(0, calls, pages_data.BATCH):
        server.sql(pages_data.CALLS, shape | {"first": first, "last": min(first + pages_data.BATCH, calls) - 1})
    for statement in (_ADD_KEYS, pages_data.HOLD, "VACUUM ANALYZE", "CHECKPOINT"):
        server.sql(statement)


def upgrade(server):
    command = [*server.command, "shell", "--no-imports", "-c", "pass"]
    return subprocess.Popen(command, env=server.env, start_new_session=True)


def interrupt(server):
    """Kill the upgrade in the step that partitions the log. A lock holds it there, however small the log is."""
    with psycopg.connect(server.conninfo) as holder:
        server.sql("""
            CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(21); RETURN NEW; END';
            CREATE TRIGGER pause BEFORE INSERT ON django_migrations FOR EACH ROW
                WHEN (NEW.name ~ 'partitioned_log') EXECUTE FUNCTION pause()
        """)
        holder.execute("SELECT pg_advisory_xact_lock(21)")
        began, process = time.monotonic(), upgrade(server)
        waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'advisory' AND objid = 21"
        wait_until(lambda: process.poll() is not None or server.sql(waiting), timeout=3600, interval=0.2)
        assert process.poll() is None, "The upgrade failed."
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(f"Killed at the end of the log's last step, after {time.monotonic() - began:.1f} s")


def survives_a_kill(calls):
    """Raises unless the store is whole afterwards. Returns how many calls and keys it compared."""
    server = Server(SECRET_KEY=KEY)
    environment = server.env | {"DJANGO_SETTINGS_MODULE": "console.settings"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    try:
        with subprocess.Popen([sys.executable, "-c", _OLD_STORE, RELEASE], env=environment, cwd=ROOT, **pipes) as old:
            assert old.stdout.readline() == b"ready\n"
            fill(server, calls)
            before = server.sql(_DIGEST)
            keys = server.sql("SELECT count(key) FROM agents_app_call")
            interrupt(server)
            began = time.monotonic()
            assert upgrade(server).wait() == 0
            print(f"Started again, and done after {time.monotonic() - began:.1f} s")
            assert (server.sql(_DIGEST), server.sql("SELECT count(*) FROM agents_app_callkey")) == (before, keys)
            return before[0]["count"], keys[0]["count"]
    finally:
        server.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5_000_000)
    calls, keys = survives_a_kill(parser.parse_args().calls)
    print(f"All {calls:,} calls and {keys:,} keys are as they were.")


if __name__ == "__main__":
    main()
