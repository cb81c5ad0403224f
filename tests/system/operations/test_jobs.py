"""The regular jobs keep their pace whatever else is stuck."""

import psycopg
import pytest

from tests.harness.server import Server

SWEEP = "agents_app.tasks.sweep.sweep"


@pytest.fixture(scope="module")
def server():
    with Server() as private:
        yield private


def sent(server):
    return server.sql("SELECT last_value FROM pgmq.q_quick_msg_id_seq")[0]["last_value"]


def waiting(server):
    return server.sql("SELECT count(*) FROM pgmq.q_quick")[0]["count"]


def test_the_sweeper_runs_while_the_slow_worker_is_stuck(server, wait_until, cleanup):
    [slow] = wait_until(lambda: server.children("worker-slow"))
    slow.suspend()
    cleanup.callback(slow.resume)

    before = wait_until(server.last_sweep)
    wait_until(lambda: server.last_sweep() > before)


def test_a_job_that_is_still_running_is_skipped_and_not_queued(server, wait_until):
    wait_until(server.last_sweep)
    with psycopg.connect(server.conninfo, autocommit=True) as another_node:
        another_node.execute("SELECT pg_advisory_lock(hashtext('job:' || %s))", [SWEEP])
        before, already_sent = server.last_sweep(), sent(server)
        wait_until(lambda: sent(server) > already_sent + 8 and not waiting(server))
        assert server.last_sweep() == before

    wait_until(lambda: server.last_sweep() > before)


def test_a_worker_that_was_away_for_days_starts_with_todays_jobs(server, wait_until):
    [quick] = server.children("worker-quick")
    quick.suspend()
    wait_until(lambda: waiting(server))
    server.sql(
        "INSERT INTO pgmq.q_quick (vt, message)"
        " SELECT now(), message FROM (TABLE pgmq.q_quick LIMIT 1) one, generate_series(1, 100000)"
    )
    before = server.last_sweep()
    quick.kill()

    wait_until(lambda: waiting(server) < 20 and server.last_sweep() > before)
