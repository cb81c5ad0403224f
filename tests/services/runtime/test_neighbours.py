"""What one caller may cost the others. bench/neighbours.py times the same requests."""

import gzip
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django import db

from agents_app.agents import temporary_skills
from console.runtime import bodies
from skills_app.accounts.actor import SYSTEM
from skills_app.changes import write_lock
from skills_app.changes.transaction import change
from skills_app.core import budget
from skills_app.core.schema import patterns
from tests.harness import heavy_inputs as heavy
from tests.harness.clients import expect


def errors_of(agent, skill, arguments, **fields):
    calls = expect(agent.post("/calls/batch", json=heavy.batch(skill, arguments, **fields)))["calls"]
    return [call["error"] and call["error"]["message"] for call in calls]


def add(agent, definition, conversation="c"):
    return agent.post(f"/conversations/{conversation}/skills", json={"description": "Picks.", **definition})


def test_a_wrong_leaf_is_named_at_any_depth(agent, make_skill):
    skill, depths = make_skill(parameters=heavy.FILTER_TREE), (1, 10, 25)
    assert not any(errors_of(agent, skill, [heavy.filter_tree(depth, 1) for depth in depths]))
    shallow, deep, deeper = errors_of(agent, skill, [heavy.filter_tree(depth, "wrong") for depth in depths])
    assert shallow.startswith("`filter.args[0].value` must be an integer")
    assert deep.startswith(f"`filter{'.args[0]' * 10}.value` must be an integer")
    assert "must be an integer" in deeper


def test_a_check_that_cannot_end_is_stopped_and_the_next_one_works(agent, make_skill, monkeypatch):
    endless, tree = make_skill(parameters=heavy.MANY_PASSES), make_skill(parameters=heavy.FILTER_TREE)
    with monkeypatch.context() as patch:
        patch.setattr(budget.Budget, "seconds", 0.2)
        assert "within the 2 s and 512 MB" in agent.call(endless, {"items": [1] * 400_000})["error"]["message"]
    assert agent.call(tree, heavy.filter_tree(10, 1))["status"] == "ready"


def test_a_batch_shares_the_time_for_patterns(agent, make_skill, monkeypatch):
    skill, searches, compiled = make_skill(parameters=heavy.SLOW_PATTERN), [], patterns.compile_pattern("^(a|aa)+$")

    class Counted:
        def search(self, text, timeout, concurrent):
            searches.append((timeout, threading.current_thread().name.startswith("heavy")))
            return compiled.search(text, timeout=timeout, concurrent=concurrent)

    monkeypatch.setattr(patterns, "compile_pattern", lambda _: Counted())
    assert all("took over 0.25 s" in message for message in errors_of(agent, skill, [heavy.SLOW_TEXT] * 8))
    assert searches == [(0.005, False), (0.25, True)]


def test_a_batch_shares_the_time_for_rules(agent, make_skill, monkeypatch):
    skill = make_skill(parameters=heavy.ITEMS, rules=[heavy.UNIQUE_IDS])
    assert errors_of(agent, skill, [heavy.items(100)]) == [None]  # Too much for the event loop, but within the budget.
    monkeypatch.setattr(budget.Budget, "seconds", 0.02)
    assert all("that a request may use" in message for message in errors_of(agent, skill, [heavy.items(1000)] * 3))


def test_a_pattern_that_would_fill_memory_is_refused(agent):
    parameters = {"type": "object", "properties": {"text": {"pattern": "(a{1000}){1000}"}}}
    assert "50,000 parts" in expect(add(agent, {"name": "huge", "parameters": parameters}), 400)["error"]["message"]


def test_a_temporary_schema_is_read_within_the_budget(agent, monkeypatch):
    def refusal(parameters):
        return str(expect(add(agent, {"name": "costly", "parameters": {"type": "object", **parameters}}), 400)["error"])

    expect(add(agent, {"name": "doubling", "parameters": heavy.DOUBLING}), 201)
    assert agent.call("doubling", {"x": "a"}, conversation="c")["status"] == "ready"
    expect(add(agent, {"name": "words", "parameters": {"patternProperties": {r"^\p{L}+$": {}}, "type": "object"}}), 201)
    assert "256 KB" in refusal({"patternProperties": {r"^\p{L}{100}": {}}})
    monkeypatch.setattr(budget.Budget, "seconds", 0.02)
    assert "2 s that a request may use" in refusal({"allOf": [{"required": [str(n)]} for n in range(2000)]})


def test_long_lists_are_refused_before_they_are_read(agent):
    assert "1000 items" in expect(agent.post("/calls/batch", json={"tool_calls": [0] * 1001}), 413)["error"]["message"]
    assert "1000 fields" in expect(agent.post("/calls", json=dict.fromkeys(range(1001))), 413)["error"]["message"]


def test_what_a_batch_would_store_for_each_call_is_limited_in_all(agent, make_skill):
    skill, large = make_skill(kind="action", parameters={"type": "object", "additionalProperties": True}), "n" * 2**20
    for body in (
        heavy.batch(skill, [{}] * 9, context={"notes": large}),
        heavy.batch(skill, [{"token": large}, *[{}] * 8]),
    ):
        assert "8 MB" in expect(agent.post("/calls/batch", json=body), 413)["error"]["message"]
    assert agent.call(skill, context={"notes": large})["status"] == "awaiting_confirmation"


def test_a_refused_call_leaves_only_its_masked_start_in_the_log(api, agent):
    answer = agent.call("absent", {"text": "hunter2 " * 50_000, "password": "hunter2"})
    logged = expect(api.get(f"/calls/{answer['call_id']}"))
    assert (len(logged["raw_arguments"]) <= 16 * 1024, logged["arguments"]) == (True, None)
    assert logged["raw_arguments"].startswith('{"text":"*** *** ')


def test_a_body_is_limited_in_values_but_not_in_commas(agent):
    refused = agent.post("/calls", json={"skill": "absent", "arguments": [0] * 500_001})
    assert "500,000 values" in expect(refused, 413)["error"]["message"]
    assert agent.call("absent", {"text": "0," * 500_001})["status"] == "rejected"


def test_an_agent_has_only_so_many_bytes_in_progress(agent, make_agent, monkeypatch):
    body = {"skill": "absent", "message": "m" * 100_000}
    monkeypatch.setattr(bodies, "MAX_BYTES_AT_ONCE", 150_000)
    for _ in range(2):  # What was answered no longer counts.
        expect(agent.post("/calls", json=body))
    monkeypatch.setitem(bodies._held, agent.name, 100_000)
    assert "in progress" in expect(agent.post("/calls", json=body), 429)["error"]["message"]
    expect(make_agent().post("/calls", json=body))


def test_a_compressed_answer_is_limited_as_it_unpacks(agent, make_skill, model):
    skill = make_skill(executor={"type": "prompt", "connection": model.connection, "model": "m", "template": "Hi."})
    reply = json.dumps({"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]}).encode()
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    model.on("/v1/chat/completions", gzip.compress(reply), headers=headers)
    assert agent.call(skill)["result"] == "Hello."
    model.on("/v1/chat/completions", gzip.compress(reply + b" " * 17_000_000, 1), headers=headers)
    answer = agent.call(skill)
    assert (answer["status"], "16 MB" in str(answer["error"])) == ("failed", True)


def test_a_small_row_is_logged_while_a_large_one_is_being_stored(server, agent, make_skill, wait_until):
    skill = make_skill(parameters=heavy.ITEMS)
    slow = """
        CREATE FUNCTION slow() RETURNS trigger
            LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE INSERT ON agents_app_call FOR EACH ROW
            WHEN (NEW."user" = 'large') EXECUTE FUNCTION slow()
    """
    server.sql(slow)
    try:
        with ThreadPoolExecutor() as threads, psycopg.connect(server.conninfo) as session:
            session.execute("SELECT pg_advisory_xact_lock(7)")
            large = threads.submit(agent.call, skill, heavy.items(2000), user="large")
            wait_until(lambda: server.sql("SELECT 1 FROM pg_locks WHERE objid = 7 AND NOT granted"))
            assert (agent.call(skill, {})["status"], large.done()) == ("ready", False)
            session.commit()
            assert large.result()["status"] == "ready"
    finally:
        server.sql("DROP FUNCTION slow CASCADE")


def test_a_temporary_skill_is_added_while_a_writer_holds_the_store(server, agent):
    with psycopg.connect(server.conninfo) as writer:
        writer.execute("SELECT FROM skills_app_store FOR UPDATE")
        expect(add(agent, {"name": "pick"}), 201)
    assert agent.call("pick", conversation="c")["status"] == "ready"


def test_a_call_sees_a_temporary_skill_that_another_worker_replaced(server, agent):
    expect(add(agent, {"name": "pick"}), 201)
    needs = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
    definition, _ = temporary_skills.parse_temporary_skill({"name": "pick", "description": "P.", "parameters": needs})
    replace = "UPDATE agents_app_temporaryskill SET data = %s, stamp = stamp + 1 WHERE agent = %s"
    server.sql(replace, [json.dumps(definition.data()), agent.name])  # With no notice to this worker.
    assert agent.call("pick", conversation="c")["error"]["fields"] == ["colour"]


def test_temporary_skills_obey_the_rate_limit_and_a_limit_in_bytes(api, agent, monkeypatch, wait_until):
    monkeypatch.setattr(temporary_skills, "MAX_BYTES_PER_AGENT", 100_000)
    expect(add(agent, heavy.wide_skill("one")), 201)
    assert "MB in all" in expect(add(agent, heavy.wide_skill("two")), 409)["error"]["message"]
    expect(api.patch(f"/agents/{agent.name}", json={"rate_limit": 1}))
    agent.call("absent")
    assert add(agent, {"name": "pick"}).status_code == 429


def test_a_write_that_thinks_for_long_keeps_the_lock_but_a_silent_one_loses_it(monkeypatch):
    def write(pause_s):
        with change(SYSTEM) as edit:
            time.sleep(pause_s)
            edit.record("store.restore")

    monkeypatch.setattr(write_lock, "SILENT_S", 1)
    write(1.3)
    monkeypatch.setattr(write_lock, "SILENT_S", 0.1)
    monkeypatch.setattr(write_lock, "_keep_alive", lambda *_: None)  # As in a process that was stopped.
    with pytest.raises(db.Error, match="idle-in-transaction"):
        write(0.5)
    db.connection.close()
