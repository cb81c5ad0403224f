"""Common MCP requests skip the SDK's HTTP layer. These fail if that layer begins to answer them differently."""

from unittest.mock import Mock

import pytest

from console.runtime.mcp import known_forms, transport
from tests.harness.clients import expect

CURRENT, OLDER, OLDEST = "2026-07-28", "2025-11-25", "2024-11-05"
HELLO = {"protocolVersion": OLDER, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
REQUESTS = {
    "list": ("tools/list", {}),
    "call": ("tools/call", {"name": "SKILL", "arguments": {}}),
    "unknown skill": ("tools/call", {"name": "absent"}),
    "wrong parameters": ("tools/call", {"name": "SKILL", "arguments": []}),
    "refused by the handler": ("tools/call", {"name": "SKILL", "_meta": {"agent-skills/context": 1}}),
}


def ask(server, agent, revision, method, params):
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision, "Mcp-Method": method}
    if "name" in params:
        headers["Mcp-Name"] = params["name"]
    if revision == CURRENT:
        meta = {"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}}
        params = params | {"_meta": params.get("_meta", {}) | meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    answer = agent.post(f"{server.url}/mcp", json=message, headers=headers)
    body = answer.json()
    if body.get("error", {}).get("data") == "":  # The SDK sends this empty field, which JSON-RPC makes optional.
        del body["error"]["data"]
    return answer.status_code, body


@pytest.mark.parametrize(
    ("revision", "method", "params"),
    [pytest.param(OLDER, "initialize", HELLO, id="handshake")]
    + [
        pytest.param(each, *sent, id=f"{name}, {each}")
        for each in (CURRENT, OLDER, OLDEST)
        for name, sent in REQUESTS.items()
    ],
)
def test_the_direct_way_answers_as_the_sdk_does(
    server, agent, make_skill, monkeypatch, wait_until, revision, method, params
):
    skill = make_skill(executor={"type": "instructions"}, instructions="Be brief.")
    wait_until(lambda: skill in agent.versions())
    params = params | {"name": skill} if params.get("name") == "SKILL" else params
    monkeypatch.setattr(transport, "_through_manager", manager := Mock(wraps=transport._through_manager))

    direct = ask(server, agent, revision, method, params)
    assert manager.call_count == 0
    assert ask(server, agent, revision, method, params) == direct
    monkeypatch.setattr(transport, "_client", lambda *_: None)
    monkeypatch.setattr(known_forms, "form_of", lambda *_: None)
    assert ask(server, agent, revision, method, params) == direct
    assert manager.call_count == 1


@pytest.mark.parametrize("revision", [CURRENT, OLDER, OLDEST])
def test_a_request_of_a_known_form_skips_the_sdk_and_still_sees_every_change(
    server, api, agent, make_skill, new_version, downstream, monkeypatch, wait_until, revision
):
    downstream.on("/", {"total": 1})
    skill = make_skill(executor=downstream.executor("/"), title="Orders", returns={"type": "object"})
    wait_until(lambda: skill in agent.versions())
    monkeypatch.setattr(transport, "serve_one", sdk := Mock(wraps=transport.serve_one))
    listing, calling = ("tools/list", {}), ("tools/call", {"name": skill})
    first = [ask(server, agent, revision, *sent) for sent in (listing, calling)]
    sdk.reset_mock()

    assert [ask(server, agent, revision, *sent) for sent in (listing, calling)] == first
    assert (sdk.call_count, len(downstream.requests)) == (0, 2)

    held = {"description": "Changed.", "kind": "action", "confirmation_policy": "always"}
    expect(api.post(f"/skills/{skill}/publish", json={"version": new_version(skill, **held)}))
    assert "awaiting_confirmation" in str(ask(server, agent, revision, *calling))
    assert len(expect(api.get("/calls", params={"skill": skill}))["results"]) == 3
    listed = ask(server, agent, revision, *listing)
    assert ask(server, agent, revision, *listing) == listed
    assert [tool["description"] for tool in listed[1]["result"]["tools"]][:1] == ["Changed."]
    assert [tool["name"] for tool in listed[1]["result"]["tools"]] == [skill, "check_call"]
