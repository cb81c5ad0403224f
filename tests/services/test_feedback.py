import pytest

from tests.harness.clients import expect


@pytest.fixture
def skill(make_skill, downstream):
    downstream.on("/find", {"ok": True})
    parameters = {"type": "object", "properties": {"pin": {"type": "string"}}}
    return make_skill(executor=downstream.executor("/find"), parameters=parameters, sensitive=["pin"])


def send(agent, call, **body):
    return agent.post(f"/calls/{call['call_id']}/feedback", json=body)


def test_the_latest_feedback_is_logged_masked(api, agent, skill):
    call = agent.call(skill, {}, user="ann")
    assert expect(api.get(f"/calls/{call['call_id']}"))["feedback"] is None
    expect(send(agent, call, good=True, user="ann"))
    answer = expect(send(agent, call, good=False, note="Stale.\x00 password=hunter22", user="ann"))
    assert answer["note"].startswith("Stale.")
    assert "hunter22" not in answer["note"]
    assert expect(api.get(f"/calls/{call['call_id']}"))["feedback"] == {"good": False, "note": answer["note"]}


def test_a_note_that_may_repeat_a_hidden_value_is_hidden(agent, skill):
    call = agent.call(skill, {"pin": "tulip"})
    assert expect(send(agent, call, good=False, note="It said that tulip is wrong"))["note"] == "***"


def test_only_the_calls_own_agent_and_user_may_give_it(agent, make_agent, skill):
    call = agent.call(skill, {}, user="ann")
    for sender, user in ((agent, "bob"), (agent, ""), (make_agent(), "ann")):
        expect(send(sender, call, good=False, user=user), 404)
    assert list(expect(send(agent, call, good="no", user="ann"), 400)["error"]["fields"]) == ["good"]


def test_a_call_must_have_ended(agent, make_skill, downstream):
    held = agent.call(make_skill(executor=downstream.executor("/pay", "POST"), confirmation_policy="always"))
    expect(send(agent, held, good=False), 409)
