"""Nothing runs before its row is committed, whatever becomes of the session that writes it."""

import psycopg
import pytest

from tests.harness.clients import expect

REFUSE = "RAISE EXCEPTION 'refused'"
DIE = "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10)"


@pytest.fixture
def pay(make_skill, downstream):
    return make_skill(executor=downstream.executor("/pay", "POST"), confirmation_policy="never")


@pytest.fixture
def upset(server, agent, cleanup):
    """Have Postgres do something to the first writes of this agent's rows, midway or as it commits them."""
    name = f"upset_{agent.name}"

    def arrange(deed, write, moment, times):
        cleanup.callback(server.sql, f"DROP FUNCTION {name} CASCADE; DROP SEQUENCE {name}")
        row = "OLD" if write == "DELETE" else "NEW"  # A result deletes its row from the open calls.
        server.sql(f"""
            CREATE SEQUENCE {name};
            CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$
                BEGIN IF nextval('{name}') <= {times} THEN {deed}; END IF; RETURN NULL; END $$;
            CREATE CONSTRAINT TRIGGER {name} AFTER {write} ON agents_app_call DEFERRABLE INITIALLY {moment}
                FOR EACH ROW WHEN ({row}.agent = '{agent.name}') EXECUTE FUNCTION {name}()
        """)

    return arrange


def statuses(server, agent):
    return [row["status"] for row in server.sql("SELECT status FROM agents_app_call WHERE agent = %s", [agent.name])]


@pytest.mark.parametrize("moment", ["IMMEDIATE", "DEFERRED"])
@pytest.mark.parametrize("deed", [REFUSE, DIE], ids=["refused", "died"])
def test_a_call_whose_row_is_not_committed_does_not_run(server, agent, pay, downstream, upset, deed, moment):
    upset(deed, "INSERT", moment, times=100)
    expect(agent.post("/calls", json={"skill": pay}), 503)
    assert (downstream.requests, statuses(server, agent)) == ([], [])


@pytest.mark.parametrize("moment", ["IMMEDIATE", "DEFERRED"])
def test_a_result_that_is_not_committed_is_written_again(server, agent, pay, downstream, upset, wait_until, moment):
    upset(DIE, "DELETE", moment, times=3)
    assert agent.call(pay)["status"] == "ok"
    wait_until(lambda: statuses(server, agent) != ["running"])
    assert (len(downstream.requests), statuses(server, agent)) == (1, ["ok"])


def test_a_session_that_died_while_idle_costs_no_call(server, agent, pay, downstream):
    agent.call(pay)
    assert server.sql("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE query ~ '^WITH given'")
    assert agent.call(pay)["status"] == "ok"
    assert (len(downstream.requests), statuses(server, agent)) == (2, ["ok", "ok"])


def test_the_writer_outlasts_a_shortage_of_file_descriptors(server):
    printed = server.python("""
import asyncio, contextlib, os, resource
from agents_app.call_log.writing.writer import call_log

async def main():
    call_log.start(on_late=print)
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
    taken = []
    with contextlib.suppress(OSError):
        while True:
            taken.append(os.dup(1))
    print(await call_log.writable())
    for descriptor in taken:
        os.close(descriptor)
    print(await call_log.writable())

asyncio.run(main())
""")
    assert printed.split() == ["False", "True"]


def test_calls_refused_while_a_write_is_stuck_are_not_kept_in_memory(server):
    with psycopg.connect(server.conninfo) as blocker:
        blocker.execute("LOCK agents_app_call IN SHARE MODE")
        printed = server.python("""
import asyncio, contextlib, gc, weakref
from agents_app import database
from agents_app.call_log.writing.writer import call_log
from skills_app.core.errors import Unavailable

class Row(dict):
    raw_arguments = arguments = sealed = ""

async def refused():
    row = Row()
    with contextlib.suppress(Unavailable):
        await call_log.open(row)
    return weakref.ref(row)

async def main():
    database.PATIENCE_S = 0.2
    call_log.start(on_late=print)
    print(await call_log.writable())
    rows = [await refused() for _ in range(100)]
    gc.collect()
    print(sum(row() is not None for row in rows))

asyncio.run(main())
""")
    assert printed.split() == ["False", "0"]


def test_results_that_together_outgrow_one_statement_are_all_written(server, agent, make_skill):
    """Thirty results of 9 MB are just over the 256 MiB that one jsonb value holds."""
    calls = [{"id": str(n), "function": {"name": skill}} for skill in [make_skill()] for n in range(30)]
    ids = [call["call_id"] for call in expect(agent.post("/calls/batch", json={"tool_calls": calls}))["calls"]]
    server.sql("UPDATE agents_app_call SET status = 'running', deadline = 'infinity' WHERE agent = %s", [agent.name])
    server.python(f"""
import asyncio
from agents_app import database
from agents_app.call_log.writing.records import State
from agents_app.call_log.writing.writer import call_log

async def main():
    database.PATIENCE_S = 120
    call_log.start(on_late=print)
    await asyncio.gather(*(call_log.finish(State(id, "ok", sealed="x" * 9_000_000)) for id in {ids}))

asyncio.run(main())
""")
    assert statuses(server, agent) == ["ok"] * 30
    server.sql("DELETE FROM agents_app_call WHERE agent = %s", [agent.name])
