import pytest

from tests.harness.clients import expect


@pytest.fixture
def refund(make_skill, downstream):
    def make(**definition):
        parameters = {"amount": {"type": "number"}, "approve": {"type": "boolean"}}
        return make_skill(parameters=parameters, executor=downstream.executor("/refund", "POST"), **definition)

    return make


def test_an_action_waits_and_then_runs_exactly_what_was_approved(agent, refund, downstream, confirm):
    name = refund(confirmation_message="退款 ¥{amount}？")
    held = agent.call(name, {"amount": "10", "approve": True}, user="u")
    assert (held["status"], held["error"]["code"]) == ("awaiting_confirmation", "CONFIRMATION_REQUIRED")
    assert held["confirmation"]["message"] == "退款 ¥10？"
    assert not downstream.requests
    confirm(held, status=400, user="u", arguments={"amount": 1000})
    assert confirm(held, user="u")["status"] == "ok"
    assert agent.call(name, {"amount": 1000}, user="u")["status"] == "awaiting_confirmation"
    assert [request.json["amount"] for request in downstream.requests] == [10]


def test_fifty_approvals_at_once_run_once(agent, refund, downstream, at_once):
    held = agent.call(refund(timeout_s=30))
    answers = at_once(50, f"/calls/{held['call_id']}/confirm", {"approve": True})
    assert len(downstream.requests) == 1
    assert {answer.json()["status"] for answer in answers} <= {"ok", "running"}


def test_a_decision_is_final(agent, refund, downstream, confirm):
    name = refund()
    declined, approved = agent.call(name), agent.call(name)
    assert confirm(declined, False)["error"]["code"] == "DECLINED"
    assert confirm(declined)["status"] == "declined"
    assert confirm(approved) == confirm(approved)
    confirm(approved, False, 409)
    assert len(downstream.requests) == 1


def test_only_the_calls_own_user_may_confirm(agent, refund, downstream, confirm):
    held = agent.call(refund(), user="u-1")
    confirm(held, status=403)
    confirm(held, status=403, user="u-2")
    assert not downstream.requests


def test_an_agent_key_never_stands_in_for_an_operator(api, agent, refund, confirm):
    name = refund(confirm_by="operator")
    held = agent.call(name)
    confirm(held, status=403)
    assert expect(api.post(f"/calls/{held['call_id']}/decision", json={"approve": True}))["status"] == "ok"
    assert expect(api.get("/audit", params={"skill": name}))["results"][0]["action"] == "call.approve"


@pytest.mark.parametrize(("arguments", "held"), [({"amount": 500}, False), ({"amount": 500.5}, True), ({}, True)])
def test_on_risk_holds_what_is_risky_or_cannot_be_judged(agent, refund, arguments, held):
    answer = agent.call(refund(confirmation_policy="on_risk", risk="args.amount > 500"), arguments)
    assert answer["status"] == ("awaiting_confirmation" if held else "ok")


def test_an_approval_expires(server, agent, refund, downstream, confirm, wait_until):
    held = agent.call(refund(confirmation_ttl_s=1))
    wait_until(
        lambda: server.sql("SELECT 1 FROM agents_app_call WHERE id = %s AND deadline IS NULL", [held["call_id"]])
    )
    assert confirm(held)["error"]["code"] == "EXPIRED"
    assert not downstream.requests


@pytest.mark.parametrize("change", [{"enabled": False}, {"allowlist": []}])
def test_an_approval_holds_only_while_the_call_is_allowed(api, agent, refund, downstream, confirm, change):
    name = refund()
    held = agent.call(name)
    expect(api.patch(f"/skills/{name}", json=change))
    assert confirm(held)["error"]["code"] == "SKILL_UNAVAILABLE"
    assert not downstream.requests


def test_an_approval_survives_new_wording_but_not_new_behaviour(agent, refund, downstream, confirm, release):
    name = refund()
    first, second = agent.call(name), agent.call(name)
    release(name, description="Better words.")
    assert (confirm(first)["status"], confirm(first)["version"]) == ("ok", 1)
    release(name, executor=downstream.executor("/elsewhere", "POST"))
    assert confirm(second)["status"] == "rejected"
    assert [request.path for request in downstream.requests] == ["/refund"]


def test_a_call_that_was_never_held_cannot_be_confirmed(agent, make_skill, confirm):
    assert confirm(agent.call(make_skill()), status=409)["error"]["code"] == "NOT_HELD"


def test_a_definition_that_is_read_and_sent_back_as_a_post_needs_confirmation(
    api, agent, make_skill, downstream, release
):
    name = make_skill(executor=downstream.executor())
    definition = expect(api.get(f"/skills/{name}"))["definition"]
    definition["executor"]["method"] = "POST"
    number = expect(api.post(f"/skills/{name}/versions", json=definition), 201)["version"]
    expect(api.post(f"/skills/{name}/publish", json={"version": number}))
    assert agent.call(name)["status"] == "awaiting_confirmation"
    release(name, kind="query")
    assert agent.call(name)["status"] == "ok"
    deletes = {"executor": downstream.executor(method="DELETE")}
    assert "not an action" in expect(api.post(f"/skills/{name}/versions", json=deletes), 201)["warnings"][0]
