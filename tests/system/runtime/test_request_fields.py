"""Every runtime request is read by one parser, which says what is wrong with each field."""

import json

import pytest

from tests.harness.clients import expect

REFUSED = [
    ("/calls", {}, {"skill": "This field is required."}),
    ("/calls", {"skill": None}, {"skill": "This field is required."}),
    ("/calls", {"skil": "a", "usr": None}, {"skil": "There is no such field.", "usr": "There is no such field."}),
    ("/calls", {"skill": "a", "\ud800": 1}, {"\ud800": "There is no such field."}),
    ("/calls", {"skill": "a", "user": True}, {"user": "Expected text."}),
    ("/calls", {"skill": "a", "id": "\ud800" * 257}, {"id": "At most 256 characters."}),
    ("/calls", {"skill": "a", "context": []}, {"context": "Expected an object."}),
    ("/calls/batch", {}, {"tool_calls": "Expected a list."}),
    ("/calls/x/confirm", {"approve": 1}, {"approve": "Expected true or false."}),
    ("/calls/x/result", {"error": None}, {"result": "Send either result or error."}),
    ("/tools/select", {"message": "a", "limit": 0}, {"limit": "Must be at least 1."}),
    ("/tools/select", {"message": "a", "limit": 10**30}, {"limit": "Must be at most 1000."}),
    ("/tools/select", {"message": "a", "limit": True}, {"limit": "Expected a whole number."}),
    ("/tools/select", {"message": "a", "tags": ["a", 1]}, {"tags.1": "Expected text."}),
    ("/tools/select", {"message": "a", "tags": ["a"] * 1001}, {"tags": "At most 1000 allowed."}),
    ("/chat/completions", {"messages": [{"role": "user"}], "n": 2}, {"n": "Must be at most 1."}),
    (f"/conversations/{'c' * 257}/skills", {}, {"conversation": "At most 256 characters."}),
]


@pytest.mark.parametrize(("path", "body", "faults"), REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_each_field(agent, path, body, faults):
    error = expect(agent.post(path, content=json.dumps(body)), 400)["error"]
    assert error["fields"] == {name: [fault] for name, fault in faults.items()}


def test_numbers_nulls_and_lone_surrogates_are_accepted(agent, make_skill, logged):
    body = {"skill": make_skill(), "id": 7, "user": 10**30, "conversation": "\ud800", "message": None}
    answer = expect(agent.post("/calls", content=json.dumps(body | {"context": {"\ud800": 1}})))
    assert (answer["id"], logged(answer)["user"]) == ("7", str(10**30))
    assert expect(agent.post(f"/calls/{answer['call_id']}/result", json={"result": None}))["status"] == "ok"
    assert "prompt" in expect(agent.post("/tools/select?format=prompt", json={"message": "a", "max_tokens": 10**30}))
