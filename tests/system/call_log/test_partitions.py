"""A large log is divided by time, and retention drops its partitions whole."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from tests.harness.clients import expect

PRELUDE = """
from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch
from django.db import connection
from django.utils import timezone
from agents_app.call_log.retention import partitions, pruning

def close(days_ago):
    '''End the latest partition so many days ago, as if it had been large.'''
    then = timezone.now() - timedelta(days=days_ago) - partitions.span(30)
    with patch.object(partitions, "CLOSE_FROM_BYTES", 0), patch.object(timezone, "now", lambda: then):
        partitions.close_latest(30)
"""
PARTITIONS = """
    SELECT split_part(inhrelid::regclass::text, '_', 4) AS kind FROM pg_inherits
    WHERE inhparent = 'agents_app_call_ended'::regclass ORDER BY 1
"""


@pytest.fixture
def own(start_web):
    """With no jobs, so that nothing is pruned behind the test's back."""
    server = start_web()
    server.run = lambda code: server.python(PRELUDE + code)
    server.kinds = lambda: [row["kind"] for row in server.sql(PARTITIONS)]
    server.ids = lambda: {str(row["id"]) for row in server.sql("SELECT id FROM agents_app_call")}
    return server


def test_old_partitions_are_dropped_and_what_is_unresolved_stays(own, add_row, tmp_path):
    def add(days, **columns):
        return add_row("refund", timedelta(days=days), on=own, **columns)

    own.run("pruning.prune()")
    assert (own.kinds(), expect(own.api.get("/retention"))["extra_days"]) == (["latest"], 0)
    own.run("for days in (40, 35, 29, 20, -1): close(days)")
    assert expect(own.api.get("/retention"))["extra_days"] == 2
    unknown, held = add(45, status="unknown"), add(39, status="awaiting_confirmation", deadline="infinity")
    unresolved = {unknown, add(38, parent=unknown), add(37, disputed=True), held, add(36, parent=held)}
    workflow = add(36)
    add(25, parent=workflow)
    soon, recent = add(31), add(22)

    own.run("with patch.object(partitions, 'PACK_FROM_BYTES', 0): pruning.prune()")
    assert own.kinds() == ["kept", "latest", "until", "until", "until"]
    assert len(own.sql("SELECT 1 FROM pg_description WHERE description = 'packed'")) == 2
    assert own.ids() == {*unresolved, soon, recent}
    indexes = own.sql(
        "SELECT count(*) FROM pg_indexes WHERE tablename ~ 'call_(ended|latest|kept|until)' GROUP BY tablename"
    )
    assert len({row["count"] for row in indexes}) == 1

    own.cli("backup", tmp_path / "backup.zip")
    own.sql("DELETE FROM agents_app_call")
    own.cli("restore", tmp_path / "backup.zip")  # It also expires the held call.
    assert own.ids() == {*unresolved, soon, recent}

    expect(own.api.put("/retention", json={"days": 21}))
    own.sql("UPDATE agents_app_call SET disputed = false")
    own.run("pruning.prune()")
    assert own.kinds() == ["kept", "latest", "until", "until"]
    assert len(own.ids() - {recent}) == 2 and {unknown, recent} <= own.ids()
    own.sql("UPDATE agents_app_call SET status = 'ok'")
    own.run("pruning.prune()")
    assert own.ids() == {recent}


def test_many_unknown_actions_keep_only_their_own_partition(own, add_row):
    def add(days, status):
        return add_row("refund", timedelta(days=days), on=own, status=status)

    def prune():
        own.run("with patch.object(pruning, 'MAX_COPIED', 2): pruning.prune()")
        return own.kinds(), own.ids()

    own.run("for days in (60, 50, 40, 35, -1): close(days)")
    unknown = {add(days, "unknown") for days in (65, 55, 55, 55, 45, 37)}
    for days in (65, 55, 45, 37):
        add(days, "ok")
    for _ in range(2):
        assert prune() == (["kept", "kept", "latest", "until", "until"], unknown)
    own.sql("UPDATE agents_app_call SET status = 'ok' WHERE id <> %s", [last := max(unknown)])
    assert prune() == (["kept", "latest", "until"], {last})


def test_a_drop_that_waited_for_a_restore_obeys_the_restored_retention(own, add_row, wait_until):
    own.run("close(40)")
    old = add_row("refund", timedelta(days=45), on=own)
    with ThreadPoolExecutor() as threads, psycopg.connect(own.conninfo) as restore:
        restore.execute("SELECT pg_advisory_lock(hashtext('schema'))")
        pruned = threads.submit(own.run, "pruning.prune()")
        wait_until(lambda: own.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
        restore.execute("UPDATE skills_app_store SET retention_days = 90")
    pruned.result()
    assert own.ids() == {old}


def test_calls_go_on_whatever_becomes_of_the_closing_of_a_partition(own, downstream):
    api, key = own.api, {"Idempotency-Key": "once"}
    downstream.on("/", {})
    downstream.connection = api.make_connection(downstream.url)
    skill = api.make_skill(allowlist=["*"], executor=downstream.executor())
    with api.make_agent() as agent:
        # Interrupted, and not taken up again until after the end that it chose.
        own.run("with patch.object(partitions, '_create', side_effect=OSError), suppress(OSError): close(1)")
        assert own.sql("SELECT 1 FROM pg_constraint WHERE conname = 'call_closing'")
        first = agent.call(skill, headers=key)
        assert expect(api.get(f"/calls/{first['call_id']}"))["status"] == "ok"

        with psycopg.connect(own.conninfo) as reader:
            reader.execute("SELECT count(*) FROM agents_app_call")
            own.run("with patch.object(partitions, 'LOCK_ATTEMPTS', 1), suppress(partitions.Busy): close(0)")
            assert own.kinds() == ["latest"]

        # Postgres says so if it does not have to read the partition while calls wait.
        told = own.run("""
connection.cursor().execute("SET client_min_messages = debug1")
connection.connection.add_notice_handler(lambda notice: print(notice.message_primary))
close(0)
connection.cursor().execute("RESET client_min_messages")
""")
        assert 'partition constraint for table "agents_app_call_latest" is implied' in told
        assert agent.call(skill, headers=key) == first
        agent.call(skill)
    assert (len(downstream.requests), len(own.sql("SELECT 1 FROM agents_app_call_latest")), len(own.ids())) == (2, 1, 2)


def test_a_write_follows_a_call_that_ends_meanwhile(server, agent, add_row, wait_until):
    call_id = add_row("pay", status="running", deadline="infinity")
    writes = f"""
import asyncio
from agents_app import database

async def note():
    async with await database.connect() as session:
        update = "UPDATE agents_app_call SET step = 1 WHERE id = '{call_id}' RETURNING 1"
        print(len(await database.fetch(session, update)))

asyncio.run(note())
"""
    removal = f"from agents_app.call_log.retention.pruning import *; print(remove(Call.objects.filter(id='{call_id}')))"
    for code, deadline in ((writes, None), (removal, "infinity")):
        with ThreadPoolExecutor() as threads, psycopg.connect(server.conninfo) as mover:
            mover.execute("UPDATE agents_app_call SET deadline = %s WHERE id = %s", [deadline, call_id])
            written = threads.submit(server.python, code)
            waiting = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
            wait_until(lambda waiting=waiting, mover=mover: server.sql(waiting, [mover.info.backend_pid]))
        assert written.result() == "1"
