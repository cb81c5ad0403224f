import asyncio
import threading

import pytest
from aiohttp import web

from tests.harness.clients import expect

KEY = {"Idempotency-Key": "k-1"}


@pytest.fixture
def pay(make_skill, downstream):
    def make(**definition):
        executor = downstream.executor("/pay", "POST")
        parameters = {"amount": {"type": "integer"}, "to": {"type": "string"}}
        return make_skill(parameters=parameters, confirmation_policy="never", executor=executor, **definition)

    return make


@pytest.fixture
def stall(downstream):
    """The downstream takes the request, and answers once the event is set."""
    go_on = threading.Event()

    async def answer(_):
        await asyncio.to_thread(go_on.wait, 60)
        return {"paid": True}

    downstream.on("/pay", answer)
    yield go_on
    go_on.set()


def test_a_repeat_gets_the_first_answer_however_it_is_spelled(agent, make_agent, api, pay, downstream):
    name = pay()
    first = agent.call(name, {"amount": 10, "to": "a"}, headers=KEY)
    assert agent.call(name, '{"to": "a",  "amount": 10}', headers={"Idempotency-Key": '"k-1"'}) == first
    assert len(downstream.requests) == 1
    other = make_agent()
    expect(api.patch(f"/skills/{name}", json={"allowlist": [other.name]}))
    assert agent.call(name, {"amount": 10, "to": "a"}, headers=KEY) == first
    assert other.call(name, {"amount": 10, "to": "a"}, headers=KEY)["call_id"] != first["call_id"]


@pytest.mark.parametrize("change", [{"arguments": {"amount": 1000}}, {"user": "b"}, {"skill": "other"}])
def test_a_key_with_another_call_is_refused(agent, pay, downstream, change):
    body = {"skill": pay(), "arguments": {"amount": 10}, "user": "a"}
    expect(agent.post("/calls", json=body, headers=KEY))
    assert expect(agent.post("/calls", json=body | change, headers=KEY), 422)["error"]["code"]
    assert len(downstream.requests) == 1


def test_the_models_id_is_not_a_key(agent, pay, downstream):
    name = pay()
    assert agent.call(name, id="call_0")["call_id"] != agent.call(name, id="call_0")["call_id"]
    assert len(downstream.requests) == 2


def test_fifty_retries_at_once_run_once(pay, downstream, at_once):
    downstream.on("/pay", {}, delay=0.2)
    answers = at_once(50, "/calls", {"skill": pay(timeout_s=30)}, KEY)
    assert len(downstream.requests) == 1
    assert {answer.status_code for answer in answers} <= {200, 409}
    assert len({answer.json()["call_id"] for answer in answers if answer.status_code == 200}) == 1


def test_a_stalled_action_is_unknown_until_its_true_result_comes(agent, pay, downstream, stall, wait_until):
    name = pay(timeout_s=1)
    first = agent.call(name, headers=KEY)
    assert (first["status"], first["error"]["code"]) == ("unknown", "SKILL_TIMEOUT")
    assert agent.call(name, headers=KEY) == first
    stall.set()
    wait_until(lambda: agent.call(name, headers=KEY)["result"] == {"paid": True})
    assert len(downstream.requests) == 1


@pytest.mark.parametrize(("code", "status"), [(502, "unknown"), (504, "unknown"), (503, "failed"), (400, "failed")])
def test_an_action_is_never_retried(agent, pay, downstream, code, status):
    downstream.on("/pay", lambda _: web.Response(status=code))
    assert agent.call(pay())["status"] == status
    assert len(downstream.requests) == 1


def test_a_key_is_forgotten_after_seven_days(server, agent, pay, downstream, wait_until):
    name = pay()
    call_id = agent.call(name, headers=KEY)["call_id"]
    eight_days_ms = 8 * 86_400_000
    older = f"{int(call_id.replace('-', '')[:12], 16) - eight_days_ms:012x}{call_id.replace('-', '')[12:]}"
    server.sql("UPDATE agents_app_call SET id = %s WHERE id = %s", [older, call_id])
    assert server.sql("UPDATE agents_app_callkey SET call = %s WHERE call = %s RETURNING 1", [older, call_id])
    wait_until(lambda: not server.sql("SELECT 1 FROM agents_app_callkey WHERE call = %s", [older]))
    agent.call(name, headers=KEY)
    assert len(downstream.requests) == 2


def test_a_key_covers_bound_context_and_no_other(agent, pay):
    name = pay(bind={"to": "context.tenant"})

    def send(**context):
        return agent.post("/calls", json={"skill": name, "context": context}, headers=KEY).status_code

    assert (send(tenant="a", attempt=1), send(tenant="a", attempt=2), send(tenant="b")) == (200, 200, 422)
