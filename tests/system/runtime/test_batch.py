import asyncio
import json

import pytest

from tests.harness.clients import expect


def tool_call(id, name, arguments):
    return {"id": id, "type": "function", "index": 0, "function": {"name": name, "arguments": arguments}}


@pytest.fixture
def echo(make_skill, downstream):
    downstream.on("*", lambda request: dict(request.query))
    return make_skill(parameters={"sku": {"type": "string"}}, timeout_s=30, executor=downstream.executor())


def test_calls_run_at_once_and_are_answered_in_order(agent, echo, downstream):
    everyone = asyncio.Barrier(5)

    async def meet(request):
        await everyone.wait()
        return dict(request.query)

    downstream.on("*", meet)
    calls = [tool_call(f"c{n}", echo, json.dumps({"sku": f"商品{n}"})) for n in range(5)]
    assert expect(agent.post("/calls/batch", json={"tool_calls": calls}))["messages"] == [
        {"role": "tool", "tool_call_id": f"c{n}", "content": f'{{"sku":"商品{n}"}}'} for n in range(5)
    ]


def test_one_failure_spoils_no_other(api, agent, echo):
    calls = [tool_call("a", echo, "{"), tool_call("b", api.make_skill(), ""), None, tool_call("d", echo, "")]
    batch = expect(agent.post("/calls/batch", json={"tool_calls": calls}))
    assert [call["status"] for call in batch["calls"]] == ["rejected", "rejected", "rejected", "ok"]
    assert json.loads(batch["messages"][1]["content"])["error"]["code"] == "SKILL_UNAVAILABLE"


def test_a_key_covers_each_item_by_position(agent, echo, downstream):
    body, key = {"tool_calls": [tool_call("a", echo, "{}")] * 2}, {"Idempotency-Key": "k"}
    assert expect(agent.post("/calls/batch", json=body, headers=key)) == expect(
        agent.post("/calls/batch", json=body, headers=key)
    )
    assert len(downstream.requests) == 2


def test_each_provider_is_answered_in_its_own_shape(agent, echo):
    def messages(call):
        return expect(agent.post("/calls/batch", json={"tool_calls": [call]}))["messages"]

    content = '{"sku":"1"}'
    assert messages({"type": "function_call", "id": "fc", "call_id": "r", "name": echo, "arguments": content}) == [
        {"type": "function_call_output", "call_id": "r", "output": content}
    ]
    assert messages({"type": "tool_use", "id": "t", "name": echo, "input": {"sku": "1"}}) == [
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "t", "content": content, "is_error": False}],
        }
    ]
    assert messages({"functionCall": {"name": echo, "args": {"sku": "1"}}}) == [
        {"role": "user", "parts": [{"functionResponse": {"name": echo, "response": {"output": content}}}]}
    ]


def test_the_size_of_a_batch(agent, echo, downstream):
    assert expect(agent.post("/calls/batch", json={"tool_calls": []})) == {"calls": [], "messages": []}
    expect(agent.post("/calls/batch", json={"tool_calls": [tool_call("a", echo, "")] * 129}), 413)
    assert not downstream.requests


def test_a_batch_that_is_refused_for_its_key_runs_nothing(agent, echo, downstream):
    def send(*skus):
        calls = [tool_call(sku, echo, {"sku": sku}) for sku in skus]
        return agent.post("/calls/batch", json={"tool_calls": calls}, headers={"Idempotency-Key": "k"}).status_code

    assert (send("a"), send("b", "c")) == (200, 422)
    assert len(downstream.requests) == 1
