import asyncio
import json
import re
import threading

import pytest
from aiohttp import web

from tests.harness.clients import expect
from tests.harness.jobs import send_job

GREEDY = "Use for stock, and any order or parcel, whatever the order number or parcel status."


def words(text):
    return re.findall("[a-z]{5,}", text.lower())


@pytest.fixture
def reader(model):
    """A model that calls the tool whose description says most about the message, so descriptions matter."""

    def reply(chat):
        message = chat["messages"][-1]["content"]
        tools = [tool["function"] for tool in chat.get("tools", [])]
        scores = [(sum(word in words(message) for word in words(tool["description"])), tool["name"]) for tool in tools]
        score, name = max(scores, default=(0, ""))
        number = re.search(r"\d+", message)
        return model.calls((name, {"id": number[0]} if number else {})) if score else "Hello."

    model.default = reply
    return {"connection": model.connection, "model": "scripted"}


@pytest.fixture
def shop(api, agent, make_skill, downstream):
    """The names of a stock skill and an order skill, with their cases."""
    common = {"parameters": {"id": {"type": "integer"}}, "executor": downstream.executor("/run")}
    stock = make_skill(description="Use for stock levels.", **common)
    orders = make_skill(description="Use for an order.", **common)
    cases = [
        {"message": "How much stock of 7?", "skill": stock, "arguments": {"id": 7}},
        {"message": "Any inventory left?", "skill": stock},
        *({"message": f"Where is order {n}?", "skill": orders, "arguments": {"id": n}} for n in range(6)),
        {"message": "Good morning", "skill": None},
    ]
    file = ("cases.jsonl", "\n".join(map(json.dumps, cases)))
    expect(api.post("/test-cases/import", files={"file": file}, data={"agent": agent.name}))
    return stock, orders


def trials(api, evaluation, outcome):
    return expect(api.get(f"/evaluations/{evaluation['id']}/trials", params={"outcome": outcome}))["results"]


def test_a_greedy_description_is_caught_stealing(api, shop, new_version, evaluate, reader, downstream):
    stock, orders = shop
    new_version(stock, description=GREEDY)
    evaluation = evaluate(stock, **reader)

    summary = evaluation["summary"]
    assert (evaluation["verdict"], summary["stolen"], summary["beyond_chance"]) == ("regressed", 6, True)
    assert (summary["baseline"]["right_choices"], summary["candidate"]["right_choices"]) == (8, 2)
    assert (summary["baseline"]["argument_accuracy"], summary["candidate"]["tokens"]) == (1, 9 * 15)
    stolen = trials(api, evaluation, "stolen")
    assert {(trial["baseline"]["skill"], trial["candidate"]["skill"]) for trial in stolen} == {(orders, stock)}
    assert downstream.requests == []
    assert expect(api.get("/calls", params={"skill": stock}))["results"] == []


def test_the_model_gets_the_list_that_the_agent_gets(agent, shop, make_skill, new_version, evaluate, reader, model):
    make_skill(enabled=False)
    make_skill(allowlist=[])
    new_version(shop[0], timeout_s=9)
    assert evaluate(shop[0], **reader)["verdict"] == "passed"
    served = expect(agent.get("/tools"))["tools"]
    assert len(model.chats) == 9  # Both versions read the same, so each case is asked once.
    assert all(sorted(chat["tools"], key=lambda tool: tool["function"]["name"]) == served for chat in model.chats)


def test_a_providers_error_is_not_a_wrong_answer(api, shop, new_version, evaluate, reader, model):
    answer = model.default
    refusal = {"error": {"message": "Bad key model-key"}}
    model.default = lambda chat: web.json_response(refusal, status=401) if "Where is" in str(chat) else answer(chat)
    new_version(shop[0], description="Use for stock levels and inventory.")
    evaluation = evaluate(shop[0], **reader)

    summary = evaluation["summary"]
    assert (evaluation["verdict"], summary["errors"], summary["lost"]) == ("inconclusive", 6, 0)
    assert summary["candidate"]["choice_accuracy"] == 1
    error = trials(api, evaluation, "error")[0]["candidate"]["error"]
    assert "401" in error and "model-key" not in error


def test_a_model_that_refuses_a_temperature_is_asked_without(shop, evaluate, reader, model):
    answer, refusal = model.default, {"error": {"message": "Unsupported value: temperature"}}
    model.default = lambda chat: web.json_response(refusal, status=400) if "temperature" in chat else answer(chat)
    assert evaluate(shop[0], **reader)["summary"]["errors"] == 0
    assert model.chats[0]["temperature"] == 0


def test_with_no_model_it_evaluates_routing_and_says_so(shop, new_version, evaluate):
    new_version(shop[0], description="Where is order? Where is order? Order stock.", examples=["Where is order 1?"])
    evaluation = evaluate(shop[0], connection="")
    assert (evaluation["routing_only"], evaluation["verdict"]) == (True, "regressed")
    assert "Routing alone" in evaluation["message"]
    assert evaluation["summary"]["cases"] == 8


def test_cancelling_stops_the_questions(api, shop, new_version, reader, model, wait_until):
    release = threading.Event()

    async def slow(chat):
        await asyncio.to_thread(release.wait, 60)
        return "Hello."

    model.default = slow
    path = f"/evaluations/{expect(api.post(f'/skills/{shop[0]}/evaluations', json=reader), 202)['id']}"
    wait_until(lambda: len(model.chats) == 4)
    assert expect(api.post(f"{path}/cancel"))["status"] == "cancelled"
    release.set()
    wait_until(lambda: expect(api.get(path))["progress"]["done"] == 4)
    cancelled = expect(api.get(path))
    assert (cancelled["status"], cancelled["verdict"], cancelled["progress"]["total"]) == ("cancelled", None, 9)


def test_redelivered_tasks_finish_a_dead_workers_trial_and_repeat_no_other(
    api, server, shop, reader, model, wait_until
):
    evaluation_id = server.python(f"""
from skills_app.accounts.actor import COMMAND_LINE
from datetime import timedelta
from django.utils import timezone
from agents_app.evaluations import runs
from agents_app.tasks.evaluations import run_trial
from agents_app.tasks.replays import queue_replay
evaluation = runs.create_evaluation(COMMAND_LINE, {shop[0]!r}, {reader!r})
evaluation.trials.filter(expected="").update(claimed_at=timezone.now() - timedelta(seconds=300))
queue_replay(evaluation.replay)
for _ in range(20):
    run_trial.delay(evaluation.id)
print(evaluation.id)
""").strip()
    summary = wait_until(lambda: expect(api.get(f"/evaluations/{evaluation_id}"))["summary"])
    assert (summary["cases"], len(model.chats)) == (9, 18)


def test_an_evaluation_outlasts_a_killed_worker(api, server, shop, reader, model, wait_until):
    answer, release = model.default, threading.Event()

    async def slow(chat):
        await asyncio.to_thread(release.wait, 60)
        return answer(chat)

    model.default = slow
    evaluation_id = expect(api.post(f"/skills/{shop[0]}/evaluations", json=reader), 202)["id"]
    path = f"/evaluations/{evaluation_id}"
    wait_until(lambda: len(model.chats) == 4)
    server.children("worker-slow")[0].kill()
    release.set()

    # The tasks come back before their claims lapse, as when they had waited long for a thread.
    assert len(server.sql("UPDATE pgmq.q_slow SET vt = now() RETURNING msg_id")) >= 4
    wait_until(lambda: expect(api.get(path))["progress"]["done"] == 5)
    wait_until(lambda: not server.sql("SELECT 1 FROM pgmq.q_slow"))
    lapse = "UPDATE agents_app_trial SET claimed_at = claimed_at - interval '5 minutes' WHERE evaluation_id = %s"
    server.sql(lapse, [evaluation_id])
    server.sql(
        "UPDATE agents_app_evaluation SET created_at = now() - interval '5 minutes' WHERE id = %s", [evaluation_id]
    )
    send_job(server, "resume")

    summary = wait_until(lambda: expect(api.get(path))["summary"])
    assert (summary["cases"], summary["errors"], len(model.chats)) == (9, 0, 4 + 18)


def test_the_gate(api, shop, new_version, evaluate, reader, as_role):
    stock, editor = shop[0], as_role("editor")
    path = f"/skills/{stock}"
    expect(editor.patch(path, json={"require_evaluation": True}))
    good, greedy = new_version(stock, description="Use for stock or inventory."), new_version(stock, description=GREEDY)

    assert expect(editor.post(f"{path}/publish", json={"version": good}), 409)["error"]["code"] == "EVALUATION_REQUIRED"
    expect(editor.put(f"{path}/rollout", json={"version": good, "percent": 5}), 409)
    expect(editor.patch(path, json={"require_evaluation": False}), 403)
    assert expect(api.get(path))["rollout"] is None

    assert evaluate(stock, version=good, **reader)["verdict"] == "passed"
    expect(editor.put(f"{path}/rollout", json={"version": good, "percent": 5}))
    expect(editor.post(f"{path}/publish", json={"version": good}))

    assert evaluate(stock, version=greedy)["verdict"] == "regressed"
    expect(editor.post(f"{path}/publish", json={"version": greedy}), 409)
    expect(editor.post(f"{path}/publish", json={"version": greedy, "override": "Urgent"}), 403)
    expect(api.post(f"{path}/publish", json={"version": greedy, "override": "Urgent"}))
    records = expect(api.get("/audit", params={"skill": stock}))["results"]
    assert [each["after"] for each in records if each["action"] == "gate.override"] == [
        {"version": 3, "reason": "Urgent"}
    ]

    assert expect(editor.post(f"{path}/rollback", json={"version": 1}))["live_version"] == 1


def test_the_command_exits_1_on_a_regression(server, shop, new_version, reader):
    stock = shop[0]
    new_version(stock, description="Use for stock or inventory.")
    new_version(stock, description=GREEDY)
    passed = server.cli("eval", stock, "--version", "2", "--connection", reader["connection"], "--model", "scripted")
    assert "v2 against v1: passed" in passed.stdout and "Right choice: 8 -> 9 of 9" in passed.stdout
    regressed = server.cli("eval", stock, check=False)
    assert regressed.returncode == 1
    assert "stolen: 'Where is order 0?'" in regressed.stdout
