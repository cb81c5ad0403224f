"""The Python client against the real server."""

import asyncio
import json
import pickle
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel

from agent_skills_client import AsyncClient, Client, Refused, SkillError, Unreachable
from tests.harness.clients import expect

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def names(tools):
    return [tool["function"]["name"] for tool in tools]


def asked(name, arguments, id="call_1"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


@pytest.fixture
def refund(make_skill, downstream):
    downstream.on("/refunds", {"refunded": True})
    return lambda **fields: make_skill(parameters=NUMBER, executor=downstream.executor("/refunds", "POST"), **fields)


def test_tools_are_revalidated_and_outlive_the_server(connect, proxy, make_skill, wait_until):
    name, client = make_skill(), connect(proxy.url, retries=0)
    wait_until(lambda: name in names(client.tools()))
    client.tools().clear()
    assert name in names(client.tools())
    assert 304 in proxy.statuses

    proxy.down = lambda path: True
    assert name in names(client.tools())
    with pytest.raises(Unreachable):
        client.tools(user="someone who may be on another version")


def test_a_disabled_agent_loses_its_kept_list(connect, proxy, api, agent, wait_until):
    client = connect(proxy.url, retries=0)
    client.tools()
    expect(api.patch(f"/agents/{agent.name}", json={"enabled": False}))

    def refused():
        try:
            client.tools()
        except Refused as refusal:
            return refusal.status

    assert wait_until(refused) == 401
    proxy.down = lambda path: True
    with pytest.raises(Unreachable):
        client.tools()


def test_execute_answers_each_call_in_order(client, make_skill, downstream, api):
    downstream.on("/stock", {"city": "深圳"})
    remote, local = make_skill(executor=downstream.executor("/stock")), make_skill(parameters=NUMBER)
    client.skill(local)(lambda n: n * 2)

    calls = [asked(local, '{"n": "21"}', "a"), asked(remote, "", "b"), asked(local, '{"n": ', "c")]
    messages = client.execute(calls, user=42, message="double it")

    assert [message["tool_call_id"] for message in messages] == ["a", "b", "c"]
    assert [message["content"] for message in messages[:2]] == ["42", '{"city":"深圳"}']
    assert json.loads(messages[2]["content"])["error"]["code"] == "INVALID_ARGUMENTS"
    (logged,) = expect(api.get("/calls", params={"skill": local, "status": "ok"}))["results"]
    assert (logged["user"], logged["result"]) == ("42", 42)
    assert client.execute(None) == []


@pytest.mark.parametrize(
    "spell",
    [
        lambda name: asked(name, "{}"),
        lambda name: {"type": "function_call", "call_id": "1", "name": name, "arguments": "{}"},
        lambda name: {"type": "tool_use", "id": "1", "name": name, "input": {}},
        lambda name: {"functionCall": {"id": "1", "name": name, "args": {}}},
    ],
)
def test_a_local_result_reads_as_the_servers_would(client, make_skill, downstream, spell):
    downstream.on("/rows", ["甲", "乙", "丙"])
    remote, local = make_skill(executor=downstream.executor("/rows"), max_results=2), make_skill(max_results=2)
    client.skill(local)(lambda: ["甲", "乙", "丙"])
    # The note on the cut names its own call.
    here, there = (re.sub(r"[0-9a-f-]{36}", "ID", repr(client.execute([spell(name)]))) for name in (local, remote))
    assert here == there.replace(remote, local)


@pytest.mark.parametrize(
    ("beside", "spell"),
    [
        ({"type": "text", "text": "One moment."}, lambda name: {"type": "tool_use", "id": "1", "name": name}),
        ({"type": "reasoning", "id": "r"}, lambda name: {"type": "function_call", "call_id": "1", "name": name}),
        ({"type": "mcp_call", "name": "x"}, lambda name: {"type": "function_call", "call_id": "1", "name": name}),
        ({"text": "One moment."}, lambda name: {"functionCall": {"name": name}}),
    ],
)
def test_a_replys_other_blocks_are_not_calls(client, make_skill, beside, spell):
    name = make_skill()
    client.skill(name)(lambda: "done")
    assert client.execute([beside, spell(name)]) == client.execute([spell(name)])
    assert client.execute([beside]) == []


def test_a_providers_own_objects_are_read(client, make_skill):
    class Part(BaseModel):
        text: str | None = None
        function_call: dict | None = None

    name = make_skill()
    client.skill(name)(lambda: "done")
    (message,) = client.execute([Part(text="One moment."), Part(function_call={"name": name})])
    assert message["parts"] == [{"functionResponse": {"name": name, "response": {"output": "done"}}}]


def test_a_local_result_keeps_its_values(client, make_skill):
    class Order(BaseModel):
        shipped: date | None = None

    name, state = make_skill(), Enum("State", {"PAID": "paid"})
    client.skill(name)(lambda: [Order(), state.PAID, {"a": 1}.keys(), (n * n for n in (2, 3))])
    assert client.call(name).result == [{"shipped": None}, "paid", ["a"], [4, 9]]


def test_local_functions_may_return_rich_values_or_fail(client, make_skill):
    @dataclass
    class Bill:
        due: date
        total: Decimal

    def handler(n):
        if n == 2:
            raise SkillError("No such bill.", code="NO_BILL", action="Ask for the number.")
        return {1: Bill(date(2027, 1, 2), Decimal("9.90")), 3: float("nan")}[n]

    name = make_skill(parameters=NUMBER)
    assert "no function" in client.call(name, {"n": 0}).error["message"]
    client.skill(name)(handler)
    assert client.call(name, {"n": 1}).result == {"due": "2027-01-02", "total": "9.90"}
    assert client.call(name, {"n": 2}).error == {
        "code": "NO_BILL",
        "message": "No such bill.",
        "action": "Ask for the number.",
    }
    assert client.call(name, {"n": 3}).status == "failed"
    assert client.call(name, {"n": 4}).error["message"] == "The skill's function raised KeyError."


def test_lost_answers_run_an_action_once(connect, proxy, refund, downstream):
    name, client = refund(), connect(proxy.url, confirm=lambda call: True)
    proxy.lose("/calls")
    proxy.lose("/confirm")
    assert client.call(name, {"n": 1}).result == {"refunded": True}
    assert (len(proxy.requests), len(downstream.requests)) == (4, 1)


@pytest.mark.parametrize(("policy", "lost"), [("never", "/calls"), ("always", "/confirm")])
def test_an_unreachable_call_can_be_repeated_with_its_key(connect, proxy, refund, downstream, policy, lost):
    name, client = refund(confirmation_policy=policy), connect(proxy.url, retries=0, confirm=lambda call: True)
    proxy.lose(lost)
    with pytest.raises(Unreachable) as raised:
        client.call(name, {"n": 1})
    assert client.call(name, {"n": 1}, idempotency_key=raised.value.idempotency_key).ok
    assert len(downstream.requests) == 1


def test_a_batch_that_is_cut_off_midway_can_be_repeated_with_its_key(connect, proxy, refund, downstream):
    calls = [asked(refund(confirmation_policy="never"), '{"n": 1}'), asked(refund(), '{"n": 2}')]
    client = connect(proxy.url, retries=0, confirm=lambda call: True)
    proxy.down = lambda path: path.endswith("/confirm")
    with pytest.raises(Unreachable) as raised:
        client.execute(calls)
    proxy.down = lambda path: False
    client.execute(calls, idempotency_key=raised.value.idempotency_key)
    assert [request.json for request in downstream.requests] == [{"n": 1}, {"n": 2}]


def test_a_key_may_be_any_text(client, refund, downstream):
    name = refund(confirmation_policy="never")
    for key in ("退款-1", "退款-1", "退款-2"):
        assert client.call(name, {"n": 1}, idempotency_key=key).ok
    assert len(downstream.requests) == 2


def test_errors_can_cross_to_another_process():
    refused = pickle.loads(pickle.dumps(Refused(403, {"code": "FORBIDDEN", "message": "No."})))
    assert (refused.status, refused.code, str(refused)) == (403, "FORBIDDEN", "HTTP 403: No.")


def test_an_unreported_result_is_withheld_from_the_model_and_reported_later(connect, proxy, make_skill):
    name, client, runs = make_skill(output_fields=["kept"]), connect(proxy.url, retries=0), []
    client.skill(name)(lambda: runs.append(1) or {"kept": 1, "dropped": "private"})
    proxy.down = lambda path: path.endswith("/result")
    call = client.call(name)
    assert (call.ok, "private" in call.content(), "The skill ran" in call.content()) == (True, False, True)
    assert client.resume(call.call_id).result is None
    proxy.down = lambda path: False
    assert (client.resume(call.call_id).result, runs) == ({"kept": 1}, [1])


@pytest.mark.parametrize(("kind", "status"), [("query", "failed"), ("action", "unknown")])
def test_only_the_log_gets_an_exceptions_text(connect, proxy, api, make_skill, kind, status):
    def handler():
        raise ConnectionError("db.internal refused")

    name, client = make_skill(kind=kind, confirmation_policy="never"), connect(proxy.url)
    client.skill(name)(handler)
    proxy.lose("/result")
    call = client.call(name)
    assert (call.status, "ConnectionError" in call.content(), "db.internal" in call.content()) == (status, True, False)
    logged = api.get(f"/calls/{call.call_id}").json()
    assert (logged["status"], "db.internal refused" in logged["raw_result"]) == (status, True)


@pytest.mark.parametrize(("answer", "status"), [(True, "ok"), (False, "declined"), (None, "awaiting_confirmation")])
def test_the_callback_decides(connect, refund, downstream, answer, status):
    name, questions = refund(confirmation_message="退款 ¥{n}？"), []
    client = connect(confirm=lambda call: questions.append(call.question) or answer, user="u1")
    assert client.call(name, {"n": 5}).status == status
    assert (questions, len(downstream.requests)) == (["退款 ¥5？"], int(status == "ok"))


def test_only_true_approves(connect, refund, downstream):
    with pytest.raises(TypeError):
        connect(confirm=lambda call: "no").call(refund(), {"n": 1})
    assert not downstream.requests


def test_each_step_of_a_workflow_is_asked_once(connect, proxy, refund, make_skill, downstream):
    steps = [{"skill": refund(confirmation_message=word)} for word in ("first", "second")]
    name = make_skill(parameters=NUMBER, confirmation_policy="never", executor={"type": "workflow", "steps": steps})
    questions = []
    client = connect(proxy.url, confirm=lambda call: questions.append(call.question) or call.question == "first")
    proxy.lose("/confirm")
    assert client.call(name, {"n": 1}).status == "declined"
    assert (questions, len(downstream.requests)) == (["first", "second"], 1)


def test_an_operators_approval_is_resumed_locally(connect, make_skill, api):
    name, client = make_skill(kind="action", confirm_by="operator"), connect(confirm=pytest.fail)
    client.skill(name)(lambda: "done")
    held = client.call(name)
    assert client.resume(held.call_id).status == "awaiting_confirmation"
    expect(api.post(f"/calls/{held.call_id}/decision", json={"approve": True}))
    assert client.resume(held.call_id).result == "done"


def test_the_async_client_does_the_same(server, agent, make_skill, unique):
    name, temporary = make_skill(parameters=NUMBER, kind="action", description="Square a zorblat."), unique("pick")

    async def approve(call):
        return call.arguments == {"n": 3}

    async def square(n):
        return n * n

    async def main():
        async with AsyncClient(server.url, agent.key, confirm=approve, conversation="a/b") as client:
            client.skill(name)(square)
            client.skill(temporary)(lambda: "blocking")
            await client.add_temporary_skill("a/b", {"name": temporary, "description": "Pick."})
            messages = await client.execute([asked(name, '{"n": 3}'), asked(temporary, "")])
            assert [message["content"] for message in messages] == ["9", "blocking"]
            assert (await client.call(name, {"n": 4})).status == "declined"
            assert {name, temporary} <= set(names(await client.tools()))
            assert name in names(await client.select("zorblat"))
            assert name in await client.prompt()

    asyncio.run(main())


def test_registering_declares_a_skill_and_respects_operators(connect, server, api, unique):
    name, client = unique("double"), connect(token=server.token)

    def register(description):
        client.register_skill(name, description, NUMBER, lambda n: n * 2)
        return expect(api.get(f"/skills/{name}"))["live_version"]

    assert register("Double it.") == register("Double it.") == 1
    assert name in names(client.get_skill_definitions())
    assert client.call_skill(name, {"n": 2}) == 4
    assert client.call_skill(name, {})["error"]["code"] == "INVALID_ARGUMENTS"

    assert register("Double a number.") == 2
    expect(api.post(f"/skills/{name}/rollback", json={"version": 1}))
    assert register("Double a number.") == 1
    expect(api.put(f"/skills/{name}/rollout", json={"version": 2, "percent": 10}))
    assert register("Twice a number.") == 1
    expect(api.delete(f"/skills/{name}/rollout"))
    expect(api.patch(f"/skills/{name}", json={"allowlist": []}))
    assert register("Another agent's now.") == 1


def test_mistakes_are_named(server, client, downstream, monkeypatch):
    monkeypatch.delenv("AGENT_SKILLS_KEY", raising=False)
    with pytest.raises(ValueError, match="AGENT_SKILLS_KEY"):
        Client(server.url)
    with pytest.raises(TypeError, match="usr"):
        client.tools(usr="u1")
    with pytest.raises(TypeError, match="list of the model's calls"):
        client.execute(asked("one_call", "{}"))
    with pytest.raises(ValueError, match="idempotency_key"):
        client.call("any", idempotency_key="a\nb")
    with pytest.raises(Refused, match="limit"):
        client.select("hello", limit=0)
    downstream.on("*", b"<html>", headers={"Content-Type": "text/html"})
    with Client(downstream.url, "key") as lost, pytest.raises(Refused, match="does not answer as an agent-skills"):
        lost.tools()


def test_feedback_is_sent_as_the_calls_user(connect, api, make_skill, downstream):
    client = connect(user="ann")
    call = client.call(make_skill(executor=downstream.executor("/find")))
    client.feedback(call.call_id, good=False, note="Out of date")
    assert expect(api.get(f"/calls/{call.call_id}"))["feedback"] == {"good": False, "note": "Out of date"}
