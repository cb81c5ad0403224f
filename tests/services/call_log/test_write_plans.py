"""Postgres plans the log's write once, often for an empty partition. The plan must still suit a full one."""

from uuid import UUID

import psycopg
import pytest

from agents_app.call_log.writing import statements

# Temporary tables hide the log's own, which other tests fill.
EMPTY_LOG = """
    CREATE TEMP TABLE agents_app_call (LIKE public.agents_app_call INCLUDING DEFAULTS) PARTITION BY LIST (deadline);
    CREATE TEMP TABLE agents_app_call_open (LIKE public.agents_app_call_open INCLUDING ALL);
    CREATE TEMP TABLE agents_app_call_ended (LIKE public.agents_app_call_ended INCLUDING ALL);
    ALTER TABLE agents_app_call ATTACH PARTITION agents_app_call_open DEFAULT;
    ALTER TABLE agents_app_call ATTACH PARTITION agents_app_call_ended FOR VALUES IN (NULL)
"""
ONE_ROW_EACH = """
    INSERT INTO agents_app_call (id, at, agent, skill, status, conversation, likeness, deadline)
    VALUES (gen_random_uuid(), now(), 'a', 's', 'awaiting_confirmation', 'c', 'l', now()),
        (gen_random_uuid(), now(), 'a', 's', 'ok', 'c', NULL, NULL)
"""


def steps(plan):
    yield plan
    for part in plan.get("Plans", ()):
        yield from steps(part)


def scans(plan):
    for step in steps(plan):
        if step.get("Relation Name", "").startswith("agents_app_call_") and "Scan" in step["Node Type"]:
            yield step["Alias"].rstrip("_1"), step.get("Index Cond", "")


@pytest.mark.parametrize("state", ["new", "analyzed", "one row"])
def test_every_lookup_uses_its_own_index(server, state):
    with psycopg.connect(server.conninfo) as session:
        session.execute(EMPTY_LOG)
        if state == "one row":
            session.execute(ONE_ROW_EACH)
        if state != "new":
            session.execute("ANALYZE agents_app_call")
        session.execute(f"{statements.SESSION}; PREPARE write AS {statements.write(statements.Needs(*[True] * 7))}")
        (plan,) = session.execute(f"EXPLAIN (FORMAT JSON) EXECUTE write('', '', '', '{UUID(int=0)}')").fetchone()[0]
    found = list(scans(plan["Plan"]))
    needed = {"past": "(conversation = ", "held": "(likeness = ", "call": "(id = "}
    assert {alias for alias, _ in found} == set(needed)
    assert [(alias, condition) for alias, condition in found if needed[alias] not in condition] == []
    # A join filter would compare every result with every call.
    assert [step["Join Filter"] for step in steps(plan["Plan"]) if "Join Filter" in step] == []
