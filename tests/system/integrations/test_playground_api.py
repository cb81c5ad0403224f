"""The playground through the management API."""

import pytest

from tests.harness.clients import expect


@pytest.fixture
def second_version(api, lookup):
    expect(api.post(f"/skills/{lookup}/versions", json={"description": "New words.", "output_fields": ["city"]}), 201)
    return lookup


def test_a_chat_uses_the_chosen_version_and_shows_each_turn(api, chatty, model, second_version):
    model.script(model.calls((second_version, {"id": "7"})), "There.")
    trial = {"agent": chatty.name, "user": "u1", "messages": [{"role": "user", "content": "Order 7?"}]}
    outcome = expect(api.post("/playground/chat", json=trial | {"versions": {second_version: 2}}))
    first, last = outcome["turns"]
    [offered], [call] = first["offered"], first["calls"]
    assert (offered["name"], offered["version"]) == (second_version, 2)
    assert offered["tokens"] > 10
    assert model.chats[0]["tools"][0]["function"]["description"] == "New words."
    assert (call["channel"], call["raw_arguments"], call["result"]) == ("playground", '{"id": "7"}', {"city": "深圳"})
    assert call["precheck"]["verdict"] == "repaired"
    assert (last["calls"], outcome["message"]["content"]) == ([], "There.")
    assert chatty.versions(user="u1") == {second_version: 1}


def test_an_action_stops_after_the_precheck_whatever_its_policy(api, agent, make_refund, downstream):
    trial = {"agent": agent.name, "skill": make_refund(confirmation_policy="never"), "arguments": {"amount": 5}}
    held = expect(api.post("/playground/calls", json=trial))
    assert (held["status"], held["precheck"]["verdict"]) == ("awaiting_confirmation", "passed")
    assert agent.post(f"/calls/{held['call_id']}/confirm", json={"approve": True}).status_code == 403
    assert not downstream.requests
    assert expect(api.post(f"/calls/{held['call_id']}/decision", json={"approve": True}))["status"] == "ok"
    assert expect(api.post(f"/calls/{held['call_id']}/replay"), 409)["error"]["code"] == "NOT_A_QUERY"


def test_the_allowlist_holds_for_a_chosen_version_too(api, make_agent, second_version, downstream):
    trial = {"agent": make_agent().name, "user": "u1", "skill": second_version, "arguments": {"id": 1}}
    assert expect(api.post("/playground/calls", json=trial | {"version": 2}))["error"]["code"] == "SKILL_UNAVAILABLE"
    assert "no version 9" in expect(api.post("/playground/calls", json=trial | {"version": 9}), 404)["error"]["message"]
    assert "agent" in expect(api.post("/playground/calls", json=trial | {"agent": "nobody"}), 400)["error"]["fields"]
    assert not downstream.requests


def test_a_query_is_replayed_as_its_user_on_another_version(api, agent, second_version, downstream):
    original = agent.call(second_version, '{"id": "7"}', user="u9")
    replayed = expect(api.post(f"/calls/{original['call_id']}/replay", json={"version": 2}))
    assert (replayed["version"], replayed["channel"], replayed["result"]) == (2, "playground", {"city": "深圳"})
    assert downstream.requests[0].target == downstream.requests[1].target


def test_masked_arguments_are_never_replayed_as_stars(api, agent, make_skill, downstream):
    skill = make_skill(parameters={"card": {"type": "string"}}, sensitive=["card"], executor=downstream.executor())
    url = f"/calls/{agent.call(skill, {'card': '6222'})['call_id']}/replay"
    assert "arguments" in expect(api.post(url), 400)["error"]["fields"]
    assert expect(api.post(url, json={"arguments": {"card": "6223"}}))["status"] == "ok"
    assert [sent.query["card"] for sent in downstream.requests] == ["6222", "6223"]


def test_every_kind_of_trial_records_its_operator(api, chatty, model, lookup):
    audience = {"agent": chatty.name, "user": "u1"}
    tried = expect(api.post("/playground/calls", json=audience | {"skill": lookup, "arguments": {"id": 1}}))
    expect(api.post(f"/calls/{tried['call_id']}/replay"))
    model.script(model.calls((lookup, {"id": 2})))
    expect(api.post("/playground/chat", json=audience | {"messages": [{"role": "user", "content": "Order 2?"}]}))
    logged = expect(api.get("/calls", params={"skill": lookup}))["results"]
    assert tried["operator"] and [call["operator"] for call in logged] == [tried["operator"]] * 3
