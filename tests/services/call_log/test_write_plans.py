"""Postgres plans the log's write once, often for an empty partition. The plan must still suit a full one."""

from uuid import UUID

import psycopg
import pytest

from agents_app.call_log.writing import statements

# Temporary tables hide the log's own, which other tests fill.
EMPTY_LOG = """
    CREATE TEMP TABLE agents_app_call_open (LIKE public.agents_app_call_open INCLUDING ALL);
    CREATE TEMP TABLE agents_app_call_ended (LIKE public.agents_app_call_ended INCLUDING ALL);
    CREATE TEMP VIEW agents_app_call AS SELECT * FROM agents_app_call_open
"""
ONE_ROW = """
    INSERT INTO {} (id, at, agent, skill, status, conversation, likeness, deadline)
    VALUES (gen_random_uuid(), now(), 'a', 's', 'awaiting_confirmation', 'c', 'l', now())
"""


def scans(plan):
    if plan.get("Relation Name", "").startswith("agents_app_call_") and "Scan" in plan["Node Type"]:
        yield plan["Alias"].rstrip("_1"), plan.get("Index Cond", "")
    for part in plan.get("Plans", ()):
        yield from scans(part)


@pytest.mark.parametrize("state", ["new", "analyzed", "one row"])
def test_every_lookup_uses_its_own_index(server, state):
    with psycopg.connect(server.conninfo) as session:
        session.execute(EMPTY_LOG)
        for table in ("agents_app_call_open", "agents_app_call_ended") if state != "new" else ():
            session.execute(f"{ONE_ROW.format(table) if state == 'one row' else ''}; ANALYZE {table}")
        session.execute(f"{statements.SESSION}; PREPARE write AS {statements.write(statements.Needs(*[True] * 7))}")
        (plan,) = session.execute(f"EXPLAIN (FORMAT JSON) EXECUTE write('', '', 0, '{UUID(int=0)}')").fetchone()[0]
    found = list(scans(plan["Plan"]))
    needed = {"past": "(conversation = ", "held": "(likeness = ", "agents_app_call_open": "(id = "}
    assert {alias for alias, _ in found} == set(needed)
    assert [(alias, condition) for alias, condition in found if needed[alias] not in condition] == []
