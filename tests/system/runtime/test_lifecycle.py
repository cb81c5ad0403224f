"""What a call's status may become, and what it never claims."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.clients import expect

AMOUNT = {"amount": {"type": "number"}}


@pytest.fixture
def refund(make_skill, downstream):
    return lambda **definition: make_skill(
        **{"parameters": AMOUNT, "executor": downstream.executor("/refund", "POST")} | definition
    )


@pytest.fixture
def answer_now(downstream):
    """The downstream holds each refund until this is set."""
    event = threading.Event()
    downstream.on("/refund", lambda _: asyncio.to_thread(event.wait, 60))
    yield event
    event.set()


@pytest.fixture
def status(agent):
    return lambda answer: expect(agent.get(f"/calls/{answer['call_id']}"))["status"]


@pytest.fixture
def find(api):
    def record(answer, happened, status=200, note=""):
        body = {"happened": happened, "note": note}
        return expect(api.post(f"/calls/{answer['call_id']}/outcome", json=body), status)

    return record


def workflow(*steps):
    return {"executor": {"type": "workflow", "steps": [{"skill": s} for s in steps]}, "confirmation_policy": "never"}


def test_a_held_call_that_is_sent_again_joins_the_one_that_waits(agent, refund, downstream, at_once, confirm):
    body = {"skill": refund(), "arguments": {"amount": 20}, "user": "alice"}
    (call_id,) = {expect(response)["call_id"] for response in at_once(12, "/calls", body)}
    again = agent.call(body["skill"], '{"amount": 20.0}', user="alice", id="retry", headers={"Idempotency-Key": "k"})
    assert (again["call_id"], again["id"], again["status"]) == (call_id, "retry", "awaiting_confirmation")
    others = [
        agent.call(body["skill"], {"amount": 20}, user="bob"),
        agent.call(body["skill"], {"amount": 2}, user="alice"),
    ]
    assert call_id not in [other["call_id"] for other in others]

    assert confirm(again, user="alice")["status"] == "ok"
    retried = agent.call(body["skill"], {"amount": 20.0}, user="alice", headers={"Idempotency-Key": "k"})
    assert (retried["call_id"], retried["status"], len(downstream.requests)) == (call_id, "ok", 1)
    assert agent.call(**body)["call_id"] != call_id


def test_a_paused_workflow_that_is_sent_again_repeats_no_step(agent, refund, make_skill, downstream):
    reserve = make_skill(executor=downstream.executor("/reserve", "POST"), confirmation_policy="never")
    name = make_skill(**workflow(reserve, refund()))
    first, second = (agent.call(name, user="alice") for _ in range(2))
    assert (second["call_id"], second["confirmation"]) == (first["call_id"], first["confirmation"])
    assert len(downstream.requests) == 1


def test_an_expired_call_is_not_joined(agent, refund, server):
    name = refund()
    first = agent.call(name, user="alice")
    server.sql("UPDATE agents_app_call SET deadline = now() WHERE id = %s", [first["call_id"]])
    second = agent.call(name, user="alice")
    assert (second["status"], second["call_id"] != first["call_id"]) == ("awaiting_confirmation", True)


@pytest.mark.parametrize("withdraw", ["skill", "allowlist", "agent", "connection"])
def test_calls_that_wait_for_a_slot_obey_a_later_change(
    api, agent, refund, downstream, answer_now, wait_until, withdraw
):
    expect(api.patch(f"/connections/{downstream.connection}", json={"max_concurrent": 1}))
    name = refund(confirmation_policy="never", timeout_s=60)
    path, change = {
        "skill": (f"/skills/{name}", {"enabled": False}),
        "allowlist": (f"/skills/{name}", {"allowlist": []}),
        "agent": (f"/agents/{agent.name}", {"enabled": False}),
        "connection": (f"/connections/{downstream.connection}", {"url": downstream.url + "/moved"}),
    }[withdraw]
    with ThreadPoolExecutor(8) as threads:
        calls = [threads.submit(agent.call, name) for _ in range(8)]
        wait_until(lambda: downstream.requests and len(expect(api.get(f"/calls?skill={name}"))["results"]) == 8)
        expect(api.patch(path, json=change))
        answer_now.set()
    assert sorted(call.result()["status"] for call in calls) == ["ok", *["rejected"] * 7]
    assert len(downstream.requests) == 1


def test_a_workflow_that_is_switched_off_runs_no_further_step(
    api, agent, refund, make_skill, downstream, answer_now, wait_until
):
    first = refund(confirmation_policy="never", timeout_s=60)
    second = make_skill(executor=downstream.executor("/ship", "POST"), confirmation_policy="never")
    name = make_skill(**workflow(first, second), timeout_s=60)
    with ThreadPoolExecutor() as threads:
        call = threads.submit(agent.call, name)
        wait_until(lambda: downstream.requests)
        expect(api.patch(f"/skills/{name}", json={"enabled": False}))
        answer_now.set()
    assert call.result()["status"] == "failed"
    assert f"Already done: {first}" in call.result()["error"]["action"]
    assert not downstream.sent_to("/ship")


def test_approver_finding_and_late_answer_are_all_kept(
    api, agent, refund, answer_now, confirm, find, logged, wait_until
):
    call = confirm(agent.call(refund(timeout_s=1), user="alice"), user="alice")
    assert call["status"] == "unknown"

    assert find(call, False, note="Not in the ledger")["open_until"]
    told = expect(agent.get(f"/calls/{call['call_id']}"))
    assert (told["status"], "still open" in told["error"]["message"]) == ("unknown", True)
    assert "Do not send it again" in told["error"]["action"]

    answer_now.set()
    row = wait_until(lambda: (row := logged(call))["late_answer"] and row)
    assert (row["status"], row["decided_by"], row["disputed"], row["open_until"]) == ("ok", "user", True, None)
    assert (row["finding"]["happened"], row["finding"]["note"]) == (False, "Not in the ledger")
    assert expect(agent.get(f"/calls/{call['call_id']}"))["result"] is True
    actions = [record["action"] for record in expect(api.get(f"/audit?target={call['call_id']}"))["results"]]
    assert actions == ["call.conflict", "call.settle"]
    assert expect(api.delete(f"/calls/{call['call_id']}/conflict"))["disputed"] is False


def test_a_finding_of_no_effect_holds_once_the_request_has_closed(
    agent, refund, answer_now, find, status, server, wait_until
):
    call = agent.call(refund(timeout_s=1, confirmation_policy="never"))
    find(call, False)
    find(call, False, 409)
    server.sql("UPDATE agents_app_call SET open_until = now() WHERE id = %s", [call["call_id"]])
    wait_until(lambda: status(call) == "failed")
    assert expect(agent.get(f"/calls/{call['call_id']}"))["error"]["action"] == "It may be sent again."


def test_a_clients_late_report_is_kept_beside_a_finding(agent, make_skill, find, status, logged, server, wait_until):
    call = agent.call(make_skill(executor={"type": "client"}, kind="action", confirmation_policy="never"))
    server.sql("UPDATE agents_app_call SET deadline = now() WHERE id = %s", [call["call_id"]])
    wait_until(lambda: status(call) == "unknown")
    assert find(call, False)["status"] == "failed"
    assert expect(agent.post(f"/calls/{call['call_id']}/result", json={"result": "paid"}))["status"] == "ok"
    assert expect(agent.post(f"/calls/{call['call_id']}/result", json={"error": "no"}))["result"] == "paid"
    assert (logged(call)["late_answer"]["conflict"], logged(call)["finding"]["happened"]) == (True, False)


@pytest.mark.parametrize("settled", ["workflow", "step"])
@pytest.mark.parametrize(
    ("happened", "is_last", "ends"), [(True, True, "ok"), (True, False, "failed"), (False, False, "failed")]
)
def test_a_workflow_and_its_unknown_step_are_settled_together(
    agent, refund, make_skill, downstream, find, logged, settled, happened, is_last, ends
):
    downstream.on("/refund", {}, status=504)
    pay, mail = refund(confirmation_policy="never"), make_skill(executor=downstream.executor("/mail"))
    call = agent.call(make_skill(**workflow(*([mail, pay] if is_last else [pay, mail]))))
    step = {"call_id": logged(call)["steps"][-1]}

    find(call if settled == "workflow" else step, happened)

    find(step if settled == "workflow" else call, not happened, 409)
    assert (logged(call)["status"], logged(step)["status"]) == (ends, "ok" if happened else "failed")
    told = expect(agent.get(f"/calls/{call['call_id']}"))
    if not is_last:
        assert told["error"]["action"].startswith(f"Already done: {pay}." if happened else "It may be sent again")


def test_a_steps_late_answer_settles_its_workflow(agent, refund, make_skill, answer_now, status, wait_until):
    call = agent.call(make_skill(**workflow(refund(confirmation_policy="never", timeout_s=1))))
    assert call["status"] == "unknown"
    answer_now.set()
    wait_until(lambda: status(call) == "ok")


def test_a_user_cannot_read_or_finish_another_users_call(agent, make_skill):
    path = "/calls/" + agent.call(make_skill(executor={"type": "client"}), user="alice")["call_id"]
    assert agent.get(path, params={"user": "bob"}).status_code == 404
    assert agent.get(path, headers={"X-User-Id": "bob"}).status_code == 404
    assert agent.post(f"{path}/result", json={"result": 1, "user": "bob"}).status_code == 404
    assert agent.get(path, params={"user": "alice"}).status_code == agent.get(path).status_code == 200


def test_a_refused_batch_costs_nothing(api, agent, make_skill, downstream):
    expect(api.patch(f"/agents/{agent.name}", json={"rate_limit": 10}))
    name = make_skill(executor=downstream.executor())
    agent.call(name)
    assert agent.post("/calls/batch", json={"tool_calls": [{"name": name}] * 10}).status_code == 429
    assert len(expect(agent.post("/calls/batch", json={"tool_calls": [{"name": name}] * 9}))["calls"]) == 9
    assert agent.post("/calls", json={"skill": name}).status_code == 429


def test_the_playground_obeys_the_gate(api, agent, refund, downstream):
    name = refund()
    expect(api.post(f"/skills/{name}/versions", json={"description": "A draft.", "kind": "query"}), 201)
    expect(api.patch(f"/skills/{name}", json={"require_evaluation": True}))
    tried = expect(api.post("/playground/calls", json={"agent": agent.name, "skill": name, "version": 2}))
    assert (tried["status"], tried["error"]["code"]) == ("rejected", "EVALUATION_REQUIRED")
    assert not downstream.requests


def test_an_operator_cannot_approve_their_own_trial_where_an_operator_must(api, agent, refund, as_role):
    name = refund(confirm_by="operator")
    expect(api.post(f"/skills/{name}/versions", json={"confirm_by": "user"}), 201)
    held = expect(api.post("/playground/calls", json={"agent": agent.name, "skill": name, "version": 2}))
    assert held["operator"] == "admin"
    decision = {"url": f"/calls/{held['call_id']}/decision", "json": {"approve": True}}
    assert api.post(**decision).status_code == 403

    colleague = as_role("editor")
    assert expect(colleague.post(**decision))["decided_by"] == expect(colleague.get("/me"))["name"]
