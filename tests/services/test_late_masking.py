"""A value is hidden in an earlier call's row, however late that call ends and whichever column repeats it."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.clients import expect

CARD = "6222021122334455"
SAID = {"message": f"Pay with {CARD}", "user": "ann"}
TEXT = {"text": {"type": "string"}}


@pytest.fixture
def pay(make_skill, downstream):
    card = {"parameters": {"card": {}}, "sensitive": ["card"]}
    return make_skill(executor=downstream.executor("/pay", "POST"), confirmation_policy="never", **card)


@pytest.fixture
def log(server, agent):
    query = "SELECT to_jsonb(call) - 'sealed' AS row FROM agents_app_call AS call WHERE agent = %s"
    return lambda: json.dumps(server.sql(query, [agent.name]))


@pytest.mark.parametrize("in_workflow", [False, True])
def test_a_call_that_is_still_running(agent, pay, make_skill, downstream, log, wait_until, in_workflow):
    paid = threading.Event()

    async def answer(_):
        await asyncio.to_thread(paid.wait, 30)
        return {"seen": CARD}

    downstream.on("/note", answer)
    skill = make_skill(executor=downstream.executor("/note"), timeout_s=60)
    if in_workflow:
        skill = make_skill(executor={"type": "workflow", "steps": [{"skill": skill}] * 2}, timeout_s=60)
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(agent.call, skill, **SAID)
        wait_until(lambda: downstream.requests)
        agent.call(pay, {"card": CARD}, **SAID)
        paid.set()
    wait_until(lambda: CARD not in log())
    assert expect(agent.get(f"/calls/{slow.result()['call_id']}"))["result"] == {"seen": CARD}


def test_a_call_that_is_held_or_waits_for_its_client(agent, pay, make_skill, downstream, log):
    downstream.on("/note", {"seen": CARD})
    held = agent.call(make_skill(executor=downstream.executor("/note", "POST")), **SAID)["call_id"]
    ready = agent.call(make_skill(), **SAID)["call_id"]
    agent.call(pay, {"card": CARD}, **SAID)
    approved = expect(agent.post(f"/calls/{held}/confirm", json={"approve": True, "user": "ann"}))
    reported = expect(agent.post(f"/calls/{ready}/result", json={"result": {"seen": CARD}}))
    assert approved["result"] == reported["result"] == {"seen": CARD}
    assert CARD not in log()


def test_a_rescued_call_and_its_retests(server, api, agent, pay, make_skill, new_version, downstream, log, wait_until):
    downstream.on("/candidate", {}, status=500)
    skill = make_skill(executor=downstream.executor("/live"), parameters=TEXT)
    new_version(skill, executor=downstream.executor("/candidate"))
    expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 100, "guard": False}))
    agent.call(skill, {"text": CARD}, **SAID)
    wait_until(lambda: server.sql("SELECT 1 FROM agents_app_pair WHERE skill = %s", [skill]))
    agent.call(pay, {"card": CARD}, **SAID)
    assert CARD not in log()


@pytest.mark.parametrize("padding", [0, 3985])
def test_a_question_hides_what_another_call_of_its_batch_hides(agent, pay, make_skill, log, padding):
    note = make_skill(kind="action", parameters=TEXT, confirmation_message="Send: {text}")
    calls = [{"name": note, "args": {"text": "x" * padding + f" {CARD}"}}, {"name": pay, "args": {"card": CARD}}]
    answers = expect(agent.post("/calls/batch", json={"tool_calls": calls}))["calls"]
    assert CARD[:8] in answers[0]["confirmation"]["message"]
    assert CARD[:8] not in log()


@pytest.mark.parametrize(
    ("error", "code"), [(f"Ann's card {CARD} was declined", "EXECUTOR_ERROR"), (f"BAD_{CARD}", "BAD_***")]
)
def test_a_skills_own_error_code_shows_a_viewer_nothing(agent, make_skill, as_role, log, error, code):
    call = agent.call(make_skill(parameters={"card": {}}, sensitive=["card"]), {"card": CARD})["call_id"]
    answer = expect(agent.post(f"/calls/{call}/result", json={"result": {"error": error, "action": "Ask."}}))
    assert answer["error"]["message"] == error
    assert expect(as_role("viewer").get(f"/calls/{call}"))["error"] == {"code": code}
    assert CARD not in log()


def test_a_header_that_spells_a_field_of_the_error_breaks_nothing(api, agent, make_skill, downstream):
    downstream.on("/send", {}, status=504)
    connection = api.make_connection(downstream.url, headers={"X-Type": "message"})
    executor = downstream.executor("/send", "POST") | {"connection": connection}
    assert agent.call(make_skill(executor=executor, confirmation_policy="never"))["status"] == "unknown"
