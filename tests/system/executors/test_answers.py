"""Query secrets, busy systems and long decimals, from an agent to a downstream and back."""

import json
from decimal import Decimal
from urllib.parse import parse_qs

import pytest
from aiohttp import web

from agent_skills_client import Client
from tests.harness.clients import expect

KEY = "s3cret key+/="
LONG = "1.123456789012345678"
AMOUNT = {"amount": {"type": "number"}}


def busy(status, seconds):
    return web.Response(status=status, headers={"Retry-After": str(seconds)})


def test_a_key_in_the_query_is_sent_and_never_shown(api, agent, make_skill, downstream, server):
    name = api.make_connection(downstream.url, query={"key": KEY})
    downstream.on("/x", lambda sent: web.json_response([sent.target], headers={"Link": f"<{sent.target}>; rel=next"}))
    executor = downstream.executor("/x") | {"connection": name}
    skill = make_skill(executor=executor, parameters={"key": {"type": "string"}, "city": {"type": "string"}})
    answer = agent.call(skill, {"key": "forged", "city": "a&b"})
    assert list(downstream.requests[0].query.items()) == [("city", "a&b"), ("key", KEY)]
    assert answer["notes"] == ["The answer has the header Link: </x?city=a%26b>; rel=next"]
    assert expect(api.patch(f"/connections/{name}", json={"rate_limit": 9}))["query_names"] == ["key"]
    pages = [
        api.get(at).text for at in (f"/calls/{answer['call_id']}", f"/connections/{name}", f"/audit?target={name}")
    ]
    assert "s3cret" not in str([answer, pages, server.sql("SELECT * FROM skills_app_connection")])


def test_audience_and_resource_reach_the_token_server(api, downstream):
    downstream.on("/token", {"access_token": "a-token"})
    oauth = {"token_url": f"{downstream.url}/token", "client_id": "id", "client_secret": KEY}
    name = api.make_connection(downstream.url, oauth=oauth | {"audience": "erp", "resource": "urn:erp"})
    assert expect(api.post(f"/connections/{name}/test"))["ok"]
    form = parse_qs(downstream.requests[0].body.decode())
    assert (form["audience"], form["resource"]) == (["erp"], ["urn:erp"])


@pytest.mark.parametrize(
    ("method", "code", "status", "sent"), [("GET", 503, "ok", 2), ("POST", 429, "ok", 2), ("POST", 503, "failed", 1)]
)
def test_retry_after_is_waited_out_where_that_is_safe(agent, make_skill, downstream, method, code, status, sent):
    downstream.on("/x", lambda _: busy(code, 1) if len(downstream.requests) == 1 else {})
    skill = make_skill(executor=downstream.executor("/x", method), confirmation_policy="never", timeout_s=30)
    assert (agent.call(skill)["status"], len(downstream.requests)) == (status, sent)


def test_access_is_checked_again_after_the_wait(api, agent, make_skill, downstream):
    skill = make_skill(executor=downstream.executor("/x"), timeout_s=30)

    def switch_off(_):
        expect(api.patch(f"/skills/{skill}", json={"enabled": False}))
        return busy(429, 1)

    downstream.on("/x", switch_off)
    assert (agent.call(skill)["status"], len(downstream.requests)) == ("rejected", 1)


def test_a_busy_system_does_not_trip_the_loop_guard(agent, make_skill, downstream):
    downstream.on("/x", lambda _: busy(429, 3600))
    skill = make_skill(executor=downstream.executor("/x"))
    errors = [agent.call(skill, conversation="c")["error"] for _ in range(5)]
    assert [(error["code"], error["retry_after"]) for error in errors] == [("DOWNSTREAM_ERROR", 3600)] * 5


def test_a_rate_limit_holds_calls_until_their_turn(api, agent, make_skill, downstream, server):
    name = api.make_connection(downstream.url, rate_limit=2)
    skill = make_skill(executor=downstream.executor("/x") | {"connection": name}, timeout_s=20)
    # Another worker made two calls, whose minute is nearly over.
    calls = "jsonb_build_object(floor(extract(epoch FROM now()))::bigint - 59, 2)"
    server.sql(f"INSERT INTO agents_app_connectionrate VALUES ('{name}', {calls}) RETURNING connection")
    answers = [agent.call(skill) for _ in range(3)]
    assert ([answer["status"] for answer in answers], len(downstream.requests)) == (["ok", "ok", "failed"], 2)
    assert 20 <= answers[2]["error"]["retry_after"] <= 61


def test_a_long_decimal_survives_a_confirmation_and_the_log(api, agent, make_skill, downstream):
    downstream.on("/x", lambda sent: sent.body)
    rules = [{"check": "args.amount > 1.1234567890123456779 && args.amount < 1.1234567890123457", "message": "No."}]
    executor = downstream.executor("/x", "POST")
    skill = make_skill(executor=executor, parameters=AMOUNT, rules=rules, confirmation_policy="always")
    held = agent.call(skill, f'{{"amount": {LONG}}}')
    assert LONG in held["confirmation"]["message"]
    assert agent.call(skill, f'{{"amount": {LONG}1}}')["call_id"] != held["call_id"]
    done = agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True})
    exact = f'{{"amount":{LONG}}}'
    assert downstream.requests[0].body.decode() == exact
    assert f'"result":{exact}' in done.text
    logged = api.get(f"/calls/{held['call_id']}").text
    assert f'"arguments":{exact}' in logged
    assert f'"result":{exact}' in logged


def test_mcp_keeps_digits_waits_and_sends_the_key(api, agent, make_skill, downstream, server):
    def serve(sent):
        message = sent.json if sent.method == "POST" else {}
        reply = {"jsonrpc": "2.0", "id": message.get("id")}
        if "id" not in message:
            return web.Response(status=202 if message else 405)
        if message["method"] == "initialize":
            info = {"name": "shop", "version": "1"}
            return reply | {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}}
        if message["method"] == "tools/list":
            return reply | {"result": {"tools": []}}
        if message["method"] != "tools/call":
            return reply | {"error": {"code": -32601, "message": "No such method"}}
        calls.append(sent)
        event = json.dumps(reply | {"result": {"content": [], "structuredContent": {"paid": 0.5}}}).replace("0.5", LONG)
        return (
            busy(429, 1)
            if len(calls) == 1
            else web.Response(text=f"data: {event}\n\n", content_type="text/event-stream")
        )

    calls = []
    downstream.on("*", serve)
    name = api.make_connection(downstream.url, kind="mcp", query={"key": KEY})
    executor = {"type": "mcp", "connection": name, "tool": "pay", "read_only": True}
    skill = make_skill(executor=executor, parameters=AMOUNT, timeout_s=60)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": skill, "arguments": {"amount": 0.5}}}
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    answer = agent.post(f"{server.url}/mcp", content=json.dumps(call).replace("0.5", LONG), headers=headers)
    assert f'"structuredContent":{{"paid":{LONG}}}' in answer.text
    assert [f'"amount":{LONG}'.encode() in sent.body for sent in calls] == [True, True]
    assert {sent.query["key"] for sent in downstream.requests} == {KEY}


def test_long_decimals_reach_mcp_lists_and_the_python_client(api, agent, downstream, server, unique, wait_until):
    name = unique("pay")
    tool = {"name": name, "description": "Pays.", "parameters": {"amount": {"type": "number", "maximum": 0.5}}}
    tool |= {"executor": downstream.executor("/x", "POST"), "kind": "query", "allowlist": [agent.name]}
    expect(api.post("/skills", content=json.dumps(tool).replace("0.5", LONG)), 201)
    downstream.on("/x", lambda sent: sent.body)
    with Client(server.url, agent.key) as client:
        paid = client.call(name, {"amount": Decimal(LONG)}).result
        assert str(client.call(name, paid).result["amount"]) == LONG
    wait_until(lambda: name in agent.versions())
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    listed = agent.post(f"{server.url}/mcp", json=listing, headers={"Accept": "application/json, text/event-stream"})
    assert f'"maximum":{LONG}' in listed.text
