"""`/mcp`, through the official client on the current revision and on an older one."""

import asyncio
import json
import threading
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from tests.harness.clients import expect

REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
ENVELOPE = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


class Session:
    """Each method opens a client of its own, so that requests spread over both workers."""

    def __init__(self, url, key, mode):
        self.url, self.key, self.mode = f"{url}/mcp", key, mode
        self.questions = []

    def run(self, use, user="u1", replies=None):
        async def elicit(context, params):
            self.questions.append(params.message)
            return ElicitResult(**replies.pop(0))

        async def connected():
            headers = {"Authorization": f"Bearer {self.key}", "X-User-Id": user, "Connection": "close"}
            async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http:
                transport = streamable_http_client(self.url, http_client=http)
                async with Client(
                    transport, mode=self.mode, elicitation_callback=elicit if replies else None
                ) as client:
                    assert client.protocol_version == REVISIONS[self.mode]
                    return await use(client)

        return asyncio.run(connected())

    def tools(self, **options):
        return {tool.name: tool for tool in self.run(lambda client: client.list_tools(), **options).tools}

    def call(self, name, arguments=None, meta=None, **options):
        return self.run(lambda client: client.call_tool(name, arguments, meta=meta), **options)

    def refusal(self, name, arguments=None, **options):
        result = self.call(name, arguments, **options)
        assert result.is_error
        return json.loads(result.content[0].text)


@pytest.fixture(params=REVISIONS)
def mcp(request, server, agent):
    return Session(server.url, agent.key, request.param)


@pytest.fixture
def post(server, agent):
    def send(message, **headers):
        sent = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        body = message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0", "id": 1} | message)
        return agent.post(f"{server.url}/mcp", content=body, headers=sent)

    return send


def test_list_and_call(mcp, api, lookup, downstream, wait_until):
    tools = wait_until(mcp.tools)
    assert list(tools) == [lookup]
    assert list(tools[lookup].input_schema["properties"]) == ["id"]
    assert tools[lookup].annotations.read_only_hint
    result = mcp.call(lookup, {"id": 12345678901234567890, "customer": "someone else"})
    assert result.structured_content == {"order": "12345678901234567890", "city": "深圳"}
    assert "深圳" in result.content[0].text
    assert downstream.requests[0].query["customer"] == "u1"
    [logged] = expect(api.get("/calls", params={"skill": lookup}))["results"]
    assert (logged["channel"], logged["user"], logged["status"]) == ("mcp", "u1", "ok")


def test_rejections_are_tool_errors(mcp, api, lookup, make_skill, downstream):
    assert mcp.refusal(lookup, {"id": "many"})["error"]["code"] == "INVALID_ARGUMENTS"
    hidden = [api.make_skill(executor=downstream.executor()), make_skill(), "no_such_skill"]
    assert {mcp.refusal(name)["error"]["code"] for name in hidden} == {"SKILL_UNAVAILABLE"}
    assert list(mcp.tools()) == [lookup]
    api.patch(f"/skills/{lookup}", json={"enabled": False})
    assert mcp.refusal(lookup, {"id": 1})["error"]["code"] == "SKILL_UNAVAILABLE"
    assert not downstream.requests


def test_a_rollout_applies(mcp, api, lookup, wait_until):
    api.post(f"/skills/{lookup}/versions", json={"description": "New words.", "output_fields": ["city"]})
    expect(api.put(f"/skills/{lookup}/rollout", json={"version": 2, "percent": 0, "users": ["tester"]}))
    assert mcp.call(lookup, {"id": 1}, user="tester").structured_content == {"city": "深圳"}
    wait_until(lambda: mcp.tools(user="tester")[lookup].description == "New words.")
    assert mcp.tools()[lookup].description != "New words."


def test_odd_schemas_and_results_break_no_client(mcp, make_skill, downstream):
    returns = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    answers = {"/list": [1, 2], "/half": {"text": "a\ud800"}, "/fits": {"n": 1}, "/drifted": {"n": "one"}}
    for path, answer in answers.items():
        downstream.on(path, answer)
    plain = {"parameters": {"type": "object", "properties": {"any": True}}}
    listed, half = (make_skill(executor=downstream.executor(path), **plain) for path in ("/list", "/half"))
    fits, drifted = (make_skill(executor=downstream.executor(path), returns=returns) for path in ("/fits", "/drifted"))
    assert mcp.call(listed).content[0].text == "[1,2]"
    assert mcp.call(half).structured_content == {"text": "a\ufffd"}
    assert mcp.call(fits).structured_content == {"n": 1}
    assert mcp.refusal(drifted).items() >= {"status": "ok", "result": {"n": "one"}}.items()
    assert mcp.tools()[fits].output_schema == returns


def test_meta_carries_context_a_key_and_a_trace(mcp, make_refund, downstream):
    skill = make_refund(confirmation_policy="never", bind={"shop": "context.shop"})
    trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    meta = {"agent-skills/context": {"shop": "s1"}, "agent-skills/idempotency-key": "once", "traceparent": trace}
    assert [mcp.call(skill, {"amount": 5}, meta).is_error for _ in range(2)] == [False, False]
    [sent] = downstream.requests
    assert (sent.json, sent.headers["traceparent"]) == ({"amount": 5, "shop": "s1"}, trace)


@pytest.mark.parametrize(
    ("reply", "runs"),
    [
        ({"action": "accept", "content": {"approve": True}}, True),
        ({"action": "accept", "content": {"approve": False}}, False),
        ({"action": "decline"}, False),
        ({"action": "cancel"}, False),
    ],
)
def test_the_user_confirms_by_elicitation(mcp, make_refund, downstream, reply, runs):
    result = mcp.call(make_refund(), {"amount": 30}, replies=[reply])
    assert mcp.questions == ["Refund ¥30?"]
    assert [sent.json for sent in downstream.requests] == [{"amount": 30}] * runs
    assert ("refunded" if runs else "DECLINED") in result.content[0].text


def test_each_held_step_of_a_workflow_is_asked_about(mcp, make_skill, make_refund, downstream):
    steps = [{"skill": make_refund()}, {"skill": make_refund(confirmation_message="Again?")}]
    workflow = {"type": "workflow", "steps": steps}
    skill = make_skill(executor=workflow, parameters={"amount": {"type": "integer"}}, confirmation_policy="never")
    assert not mcp.call(skill, {"amount": 1}, replies=[{"action": "accept"}] * 2).is_error
    assert (mcp.questions, len(downstream.requests)) == (["Refund ¥1?", "Again?"], 2)


@pytest.mark.parametrize(("confirm_by", "replies"), [("user", None), ("operator", [{"action": "accept"}])])
def test_otherwise_it_waits_in_the_inbox(mcp, api, make_agent, make_refund, downstream, confirm_by, replies):
    held = mcp.refusal(make_refund(confirm_by=confirm_by), {"amount": 30}, replies=replies)
    which = {"call_id": held["call_id"]}
    assert (held["status"], mcp.questions) == ("awaiting_confirmation", [])
    assert mcp.refusal("check_call", which)["status"] == "awaiting_confirmation"
    assert "check_call" in mcp.tools()
    assert not downstream.requests
    expect(api.post(f"/calls/{held['call_id']}/decision", json={"approve": True}))
    assert [mcp.call("check_call", which).structured_content for _ in range(2)] == [{"refunded": True}] * 2
    assert len(downstream.requests) == 1
    mcp.key = make_agent().key
    assert mcp.refusal("check_call", which)["error"]["message"] == "There is no such call."


def test_a_reply_cannot_approve_what_is_not_the_users(post, agent, make_refund, downstream):
    calls = [agent.call(make_refund(confirm_by="operator")), agent.call(make_refund(), user="someone else")]
    for call in calls:
        resumed = {
            "requestState": call["call_id"],
            "inputResponses": {f"confirm-{call['call_id']}": {"action": "accept"}},
        }
        message = {"method": "tools/call", "params": {"name": call["skill"], "_meta": ENVELOPE} | resumed}
        answer = post(message, mcp_protocol_version="2026-07-28", mcp_method="tools/call", mcp_name=call["skill"])
        assert answer.json()["error"]["code"] == -32602
        assert post({"id": f"confirm:{call['call_id']}", "result": {"action": "accept"}}).status_code == 202
        assert expect(agent.get(f"/calls/{call['call_id']}"))["status"] == "awaiting_confirmation"
    assert not downstream.requests


def test_an_answer_decides_only_the_call_that_it_was_asked_about(post, make_refund, downstream):
    skill = make_refund()
    meta = ENVELOPE | {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}

    def call(amount, user="ann", **resumed):
        params = {"name": skill, "arguments": {"amount": amount}, "_meta": meta} | resumed
        routing = {"mcp_protocol_version": "2026-07-28", "mcp_method": "tools/call", "mcp_name": skill}
        return post({"method": "tools/call", "params": params}, x_user_id=user, **routing).json()

    asked = [call(amount)["result"] for amount in (1, 900)]
    small, large = (result["requestState"] for result in asked)
    yes, yes_to_large = ({key: {"action": "accept"} for key in result["inputRequests"]} for result in asked)
    assert call(1, requestState=large, inputResponses=yes)["error"]["code"] == -32602
    assert call(1, "bob", requestState=small, inputResponses=yes)["error"]["code"] == -32602
    for no_answer in ({}, {"inputResponses": yes_to_large}):
        again = call(1, requestState=small, **no_answer)["result"]
        assert [question["params"]["message"] for question in again["inputRequests"].values()] == ["Refund ¥1?"]
    assert not downstream.requests
    assert call(1, requestState=again["requestState"], inputResponses=yes)["result"]["isError"] is False
    assert [sent.json for sent in downstream.requests] == [{"amount": 1}]


def test_a_reply_to_a_question_that_was_never_asked_decides_nothing(post, agent, make_refund, downstream):
    held = agent.call(make_refund())["call_id"]
    for question in (f"confirm:{held}", f"confirm:{held}:{'0' * 32}"):
        assert post({"id": question, "result": {"action": "accept"}}).status_code == 202
    assert expect(agent.post(f"/calls/{held}/confirm", json={"approve": False}))["status"] == "declined"
    assert not downstream.requests


@pytest.mark.parametrize("user", ["ann", ""])
def test_a_held_call_that_is_resent_is_approved_once(mcp, api, make_refund, downstream, user):
    skill = make_refund()
    [held] = {mcp.refusal(skill, {"amount": 30}, user=user)["call_id"] for _ in range(2)}
    waiting = expect(api.get("/calls", params={"skill": skill, "status": "awaiting_confirmation"}))["results"]
    assert len(waiting) == 1
    expect(api.post(f"/calls/{held}/decision", json={"approve": True}))
    assert len(downstream.requests) == 1


def test_check_call_hides_another_users_call(mcp, make_refund):
    which = {"call_id": mcp.refusal(make_refund(), {"amount": 30}, user="ann")["call_id"]}
    assert mcp.refusal("check_call", which, user="ann")["status"] == "awaiting_confirmation"
    for user in ("bob", ""):
        assert mcp.refusal("check_call", which, user=user)["error"]["message"] == "There is no such call."


def test_search_only_shows_two_tools(mcp, api, configure, make_skill, downstream):
    configure(mcp_search_only=True)
    weather = make_skill(description="Gets the weather forecast.", executor=downstream.executor("/weather"))
    make_skill(description="Shows the weather on the screen.")
    found = mcp.call("find_skills", {"query": "weather"}).structured_content["skills"]
    assert [skill["name"] for skill in found] == [weather]
    assert list(mcp.tools()) == ["call_skill", "find_skills"]
    assert mcp.call("call_skill", {"name": weather, "arguments": {}}).structured_content == {"ok": True}
    forbidden = api.make_skill(executor=downstream.executor())
    assert mcp.refusal("call_skill", {"name": forbidden})["error"]["code"] == "SKILL_UNAVAILABLE"


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18"])
def test_the_oldest_revisions_shake_hands(post, lookup, revision):
    params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    assert expect(post({"method": "initialize", "params": params}))["result"]["protocolVersion"] == revision
    call = {"method": "tools/call", "params": {"name": lookup, "arguments": {"id": 1}}}
    result = expect(post(call, mcp_protocol_version=revision, x_user_id="u1"))["result"]
    assert (result["isError"], "resultType" in result) == (False, False)


@pytest.mark.parametrize("revision", REVISIONS.values())
def test_a_call_goes_on_when_its_client_hangs_up(server, agent, make_skill, downstream, wait_until, revision):
    gone = threading.Event()
    downstream.on("*", lambda request: asyncio.to_thread(gone.wait, 30))
    name = make_skill(timeout_s=30, executor=downstream.executor())
    params = {"name": name} | ({"_meta": ENVELOPE} if revision == REVISIONS["auto"] else {})
    headers = {"Authorization": f"Bearer {agent.key}", "Content-Type": "application/json", "Accept": "application/json"}
    headers |= {"MCP-Protocol-Version": revision, "Mcp-Method": "tools/call", "Mcp-Name": name}
    with closing(HTTPConnection("127.0.0.1", server.port)) as client:
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        client.request("POST", "/mcp", json.dumps(message), headers)
        wait_until(lambda: downstream.requests)
    agent.call(make_skill())  # By now the server has seen it go.
    gone.set()
    wait_until(lambda: server.sql("SELECT 1 FROM agents_app_call WHERE skill = %s AND status = 'ok'", [name]))


def test_refusals_have_the_statuses_of_the_specification(post, server, agent):
    listing = {"method": "tools/list", "params": {"_meta": ENVELOPE}}
    modern = {"mcp_protocol_version": "2026-07-28", "mcp_method": "tools/list"}

    def outcome(response):
        return response.status_code, response.json().get("error", {}).get("code")

    assert expect(post(listing, **modern))["result"].items() >= {"cacheScope": "private", "ttlMs": 0}.items()
    assert outcome(post(listing, **modern | {"mcp_method": "tools/call"})) == (400, -32020)
    assert outcome(post(listing | {"method": "no/such"}, **modern | {"mcp_method": "no/such"})) == (404, -32601)
    assert outcome(post({"method": "tools/call", "params": {"name": 5}})) == (200, -32602)
    assert outcome(post("{")) == (400, -32700)
    assert post(listing, **modern, origin="https://elsewhere.example").status_code == 403
    assert post(listing, **modern, Authorization="Bearer wrong").headers["WWW-Authenticate"] == "Bearer"
    assert agent.get(f"{server.url}/mcp").status_code == 405


def test_it_works_behind_a_proxy(start_web):
    server = start_web(PUBLIC_URL="https://skills.example.com")
    server.api.headers["X-Forwarded-Proto"] = "https"
    with server.api.make_agent() as agent:
        headers = {"Host": "skills.example.com", "Origin": "https://skills.example.com", "Accept": "application/json"}
        for method in ("ping", "tools/list"):
            message = {"jsonrpc": "2.0", "id": 1, "method": method}
            assert "result" in expect(agent.post(f"{server.url}/mcp", json=message, headers=headers))


@pytest.mark.parametrize("origin", ["", "null", "https://elsewhere.example"])
def test_an_origin_that_is_not_ours_is_refused(server, agent, origin):
    message = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    expect(agent.post(f"{server.url}/mcp", json=message, headers={"Origin": origin}), 403)
