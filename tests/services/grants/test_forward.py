"""Tokens that the application sends with a call."""

import pytest
from aiohttp import web

from agent_skills_client import Client
from tests.harness.clients import expect
from tests.harness.signing_in import plain_client

TOKEN = "a-users-own-token"


@pytest.fixture
def erp(api, downstream):
    downstream.on("/me", lambda request: {"echo": f"you sent {request.headers['Authorization'][7:]}"})
    return api.make_connection(downstream.url, auth="forward")


@pytest.fixture
def make_me(make_skill, erp):
    return lambda **more: make_skill(
        executor={"type": "http", "connection": erp, "method": "GET", "path": "/me"}, **more
    )


def sent(downstream):
    return [request.headers.get("Authorization") for request in downstream.requests]


def over_mcp(server, agent, skill, credentials):
    params = {"name": skill, "arguments": {}, "_meta": {"agent-skills/credentials": credentials}}
    headers = {"Authorization": f"Bearer {agent.key}", "Accept": "application/json, text/event-stream"}
    with plain_client(server, headers=headers) as http:
        return expect(http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))


def test_every_way_in_forwards_it_and_nothing_shows_it(server, api, agent, erp, make_me, downstream, model, ranker):
    me, given = make_me(), {"credentials": {erp: TOKEN, "another": "not-for-this-one"}}
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "scripted"}))
    model.script(model.calls((me, {})), "Done.")
    answers = [
        agent.call(me, message=f"My token is {TOKEN}", **given),
        expect(agent.post("/calls/batch", json={"tool_calls": [{"name": me}]} | given)),
        expect(agent.post("/chat/completions", json={"messages": [{"role": "user", "content": "Me?"}]} | given)),
        over_mcp(server, agent, me, given["credentials"]),
    ]
    assert sent(downstream) == [f"Bearer {TOKEN}"] * 4
    assert TOKEN not in str([answers, model.chats, server.sql("SELECT t::text FROM agents_app_call t")])


def test_the_python_client_sends_it_with_calls_and_never_in_an_address(server, agent, erp, make_me, downstream):
    me, addresses = make_me(), []
    with Client(server.url, agent.key, user="ann", credentials={erp: TOKEN}) as client:
        client.http = type(agent)(server.url, agent.name, agent.key)
        client.http.event_hooks["request"].append(lambda request: addresses.append(str(request.url)))
        client.tools()
        client.call(me, {})
        client.call(me, {}, credentials={erp: "another-token"})
    assert sent(downstream) == [f"Bearer {TOKEN}", "Bearer another-token"]
    assert len(addresses) >= 3 and TOKEN not in str(addresses)


def test_it_goes_to_no_other_connection(agent, erp, make_skill, downstream):
    agent.call(make_skill(executor=downstream.executor()), credentials={erp: TOKEN, downstream.connection: TOKEN})
    assert sent(downstream) == [None]


def test_a_held_call_keeps_it_sealed_and_takes_a_newer_one(server, api, agent, erp, make_me, downstream):
    held = agent.call(make_me(confirmation_policy="always", confirm_by="operator"), credentials={erp: TOKEN})
    assert TOKEN not in str(server.sql("SELECT t::text FROM agents_app_call t"))
    expect(api.post(f"/calls/{held['call_id']}/decision", json={"approve": True}))

    held = agent.call(make_me(confirmation_policy="always"), credentials={erp: TOKEN})
    with Client(server.url, agent.key, credentials={erp: "a-newer-token"}) as client:
        client.http = type(agent)(server.url, agent.name, agent.key)
        assert client.confirm(held["call_id"], True).status == "ok"
    assert sent(downstream) == [f"Bearer {TOKEN}", "Bearer a-newer-token"]


def test_a_missing_malformed_or_refused_token_is_explained(server, agent, erp, make_me, downstream):
    me = make_me()
    assert (agent.call(me)["error"]["code"], downstream.requests) == ("CREDENTIALS_REQUIRED", [])
    malformed = {erp: f"{TOKEN}\r\nX: y"}
    refusals = [expect(agent.post("/calls", json={"skill": me, "credentials": malformed}), 400)]
    refusals.append(over_mcp(server, agent, me, malformed))
    assert all("token alone" in str(refusal) and TOKEN not in str(refusal) for refusal in refusals)
    downstream.on("/me", status=401)
    assert "refused the token" in agent.call(me, credentials={erp: TOKEN})["error"]["message"]


@pytest.mark.parametrize("stateful", [True, False])
def test_an_mcp_session_serves_one_token(api, agent, make_skill, downstream, stateful):
    def serve(request):
        if request.method != "POST" or "id" not in request.json:
            return web.Response(status=202 if request.method == "POST" else 405)
        whose = request.headers["Authorization"][-3:]
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
        called = {"content": [{"type": "text", "text": f"{whose} in {request.headers.get('Mcp-Session-Id', whose)}"}]}
        result = {"initialize": hello, "tools/call": called}.get(request.json["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No such method."}}
        session = {"Mcp-Session-Id": whose} if stateful and result is hello else {}
        return web.json_response({"jsonrpc": "2.0", "id": request.json["id"]} | outcome, headers=session)

    downstream.on("/mcp", serve)
    wiki = api.make_connection(f"{downstream.url}/mcp", "mcp", auth="forward")
    skill = make_skill(executor={"type": "mcp", "connection": wiki, "tool": "who"}, kind="query")
    names = ["ann", "bob", "ann"]
    results = [agent.call(skill, user="same", credentials={wiki: f"token-of-{name}"})["result"] for name in names]
    assert results == [f"{name} in {name}" for name in names]
