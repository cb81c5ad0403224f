"""Prerequisites, the loop guard, and the limits that keep one caller or system from starving the rest."""

import asyncio

import pytest

from tests.harness.clients import expect


def code(answer):
    return answer["error"] and answer["error"]["code"]


def test_a_prerequisite_must_have_succeeded_in_this_conversation(api, agent, make_agent, make_skill, downstream):
    lookup = make_skill(parameters={"id": {"type": "integer", "required": True}}, executor=downstream.executor())
    other = make_agent()
    refund = make_skill(requires=[lookup], allowlist=[agent.name, other.name])
    assert code(agent.call(lookup, conversation="c")) == "INVALID_ARGUMENTS"
    assert code(agent.call(refund, conversation="c")) == "PREREQUISITE"
    agent.call(lookup, {"id": 1}, conversation="c")
    assert agent.call(refund, conversation="c")["status"] == "ready"
    for caller, conversation in ((agent, "d"), (agent, None), (other, "c")):
        assert code(caller.call(refund, conversation=conversation)) == "PREREQUISITE"
    (tool,) = [tool["function"] for tool in expect(agent.get("/tools"))["tools"] if tool["function"]["name"] == refund]
    assert lookup in tool["description"]


def test_a_rule_answers_with_its_authors_message(agent, make_skill):
    dates = {name: {"type": "string", "format": "date"} for name in ("start", "end")}
    name = make_skill(
        parameters=dates, rules=[{"check": "args.start <= args.end", "message": "开始日期须早于结束日期"}]
    )
    assert (
        "开始日期须早于结束日期" in agent.call(name, {"start": "2027-02-01", "end": "2027-01-01"})["error"]["message"]
    )
    assert agent.call(name, {"start": "2027-01-01", "end": "2027-02-01"})["status"] == "ready"


@pytest.fixture
def flaky(make_skill, downstream):
    downstream.on("/bad", {}, status=500)
    parameters = {"path": {"type": "string", "required": True}}
    return make_skill(parameters=parameters, ask_user=["path"], executor=downstream.executor("/{path}"))


def test_three_failures_pause_a_skill_in_that_conversation_for_a_minute(server, agent, flaky, downstream):
    def call(path, conversation="c"):
        return code(agent.call(flaky, {"path": path}, conversation=conversation, headers={"Connection": "close"}))

    assert [call(path) for path in ("bad", "bad", "good", "bad", [], "bad", "good", "good")] == [
        *("DOWNSTREAM_ERROR", "DOWNSTREAM_ERROR", None),
        *("DOWNSTREAM_ERROR", "INVALID_ARGUMENTS", "DOWNSTREAM_ERROR", "LOOP_DETECTED", "LOOP_DETECTED"),
    ]
    assert len(downstream.sent_to("/good")) == 1
    assert call("good", "other") is None
    server.sql("UPDATE agents_app_call SET finished_at = finished_at - interval '61 s' WHERE skill = %s", [flaky])
    assert call("good") is None


def test_asking_the_user_and_calls_without_a_conversation_never_loop(agent, flaky):
    assert {code(agent.call(flaky, conversation="c")) for _ in range(5)} == {"ASK_USER"}
    assert {code(agent.call(flaky, {"path": "bad"})) for _ in range(5)} == {"DOWNSTREAM_ERROR"}


def test_a_rate_limit_holds_across_workers(api, agent, make_agent, make_skill, at_once):
    expect(api.patch(f"/agents/{agent.name}", json={"rate_limit": 7}))
    answers = at_once(30, "/calls", {"skill": make_skill()})
    assert sorted(answer.status_code for answer in answers) == [200] * 7 + [429] * 23
    assert all(1 <= int(answer.headers["retry-after"]) <= 60 for answer in answers if answer.status_code == 429)
    assert make_agent().call("anything")["status"] == "rejected"


def test_a_connections_cap_holds_across_workers(api, make_skill, downstream, at_once):
    running, most = 0, 0

    async def count(_):
        nonlocal running, most
        running += 1
        most = max(most, running)
        await asyncio.sleep(0.1)
        running -= 1
        return {}

    downstream.on("*", count)
    connection = api.make_connection(downstream.url, max_concurrent=3)
    name = make_skill(timeout_s=60, executor={"type": "http", "connection": connection})
    assert {answer.json()["status"] for answer in at_once(24, "/calls", {"skill": name})} == {"ok"}
    assert most == 3


def test_an_action_that_never_got_a_slot_is_failed_not_unknown(api, make_skill, downstream, at_once):
    downstream.on("*", {}, delay=30)
    executor = {"type": "http", "method": "POST", "connection": api.make_connection(downstream.url, max_concurrent=1)}
    name = make_skill(timeout_s=1, confirmation_policy="never", executor=executor)
    assert sorted(answer.json()["status"] for answer in at_once(3, "/calls", {"skill": name})) == [
        "failed",
        "failed",
        "unknown",
    ]
    assert len(downstream.requests) == 1
