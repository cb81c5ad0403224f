import pytest

from agents_app.pipeline.rows import GRACE_S
from tests.harness.clients import expect


@pytest.fixture
def report(agent):
    return lambda call, status=200, **body: expect(agent.post(f"/calls/{call['call_id']}/result", json=body), status)


def test_the_client_gets_checked_arguments_and_a_clipped_result(agent, make_skill, report, logged):
    name = make_skill(parameters={"n": {"type": "integer"}}, bind={"owner": "user"}, max_results=2)
    ready = agent.call(name, '{"n": "3"}', user="u-1")
    assert (ready["status"], ready["arguments"]) == ("ready", {"n": 3, "owner": "u-1"})
    done = report(ready, result=[1, 2, 3])
    assert (done["status"], done["result"], done["truncated"]) == ("ok", [1, 2], True)
    assert report(ready, result=["second"]) == done
    assert logged(ready)["result"] == [1, 2]


@pytest.mark.parametrize(
    ("body", "code", "action"),
    [
        ({"error": "Disk full"}, "EXECUTOR_ERROR", "Tell the user"),
        ({"error": {"code": "NO_FILE", "message": "Gone", "action": "Ask for a path"}}, "NO_FILE", "Ask for a path"),
        ({"result": {"status": "error", "code": "FILE_NOT_FOUND", "message": "文件不存在"}}, "FILE_NOT_FOUND", "Tell"),
        ({"result": {"error": "SKILL_TIMEOUT", "fallback_message": "稍后再试"}}, "SKILL_TIMEOUT", "稍后再试"),
    ],
)
def test_a_reported_error_keeps_its_code_and_advice(agent, make_skill, report, body, code, action):
    failed = report(agent.call(make_skill()), **body)
    assert (failed["status"], failed["error"]["code"]) == ("failed", code)
    assert action in failed["error"]["action"]


def test_a_held_call_cannot_be_reported_until_it_is_approved(agent, make_skill, report, confirm):
    held = agent.call(make_skill(kind="action"))
    assert report(held, 409, result=1)["error"]["code"] == "NOT_READY"
    assert confirm(held)["status"] == "ready"
    assert report(held, result=None)["status"] == "ok"


def test_a_call_that_the_server_ran_takes_no_report(agent, make_skill, downstream, report):
    assert report(agent.call(make_skill(executor=downstream.executor())), 409, result=1)["error"]["code"] == "NOT_READY"


def test_a_silent_client_is_swept_and_may_still_report(server, agent, make_skill, report, wait_until):
    action = agent.call(make_skill(kind="action", confirmation_policy="never", timeout_s=0.1))
    query = agent.call(make_skill(timeout_s=0.1))
    skip_grace = "UPDATE agents_app_call SET deadline = deadline - make_interval(secs => %s) WHERE agent = %s"
    server.sql(skip_grace, [GRACE_S, agent.name])

    def status(call):
        return expect(agent.get(f"/calls/{call['call_id']}"))["status"]

    wait_until(lambda: (status(action), status(query)) == ("unknown", "failed"))
    assert report(action, result={"sent": True})["status"] == status(action) == "ok"


def add_temporary(agent, conversation, status=201, **definition):
    body = {"name": "crop_image", "description": "Crops the open image.", **definition}
    return expect(agent.post(f"/conversations/{conversation}/skills", json=body), status)


def test_a_temporary_skill_is_offered_in_its_conversation_only(api, agent, make_agent, report):
    add_temporary(agent, "会话1", parameters={"width": {"type": "integer", "required": True}})
    assert agent.versions(conversation="会话1")["crop_image"] == 0
    assert "crop_image" not in agent.versions(conversation="2") | agent.versions()
    assert make_agent().call("crop_image", conversation="会话1")["error"]["code"] == "SKILL_UNAVAILABLE"
    assert agent.call("crop_image", conversation="会话1")["error"]["code"] == "INVALID_ARGUMENTS"
    ready = agent.call("crop_image", {"width": 5}, conversation="会话1", headers={"Connection": "close"})
    assert report(ready, result="done")["result"] == "done"


def test_a_temporary_skill_expires(agent, wait_until):
    add_temporary(agent, "c", ttl_s=0.5)
    wait_until(lambda: "crop_image" not in agent.versions(conversation="c"))
    assert agent.call("crop_image", conversation="c")["status"] == "rejected"


def test_a_temporary_skill_cannot_shadow_run_on_the_server_or_pile_up(api, agent, downstream):
    add_temporary(agent, "c", 409, name=api.make_skill())
    add_temporary(agent, "c", 400, executor=downstream.executor())
    for number in range(20):
        add_temporary(agent, "c", name=f"t{number}")
    assert add_temporary(agent, "c", 409)["error"]["code"] == "TOO_MANY_SKILLS"
    add_temporary(agent, "c", name="t0", description="Replaced.")


def test_a_client_run_action_is_handed_over_once(api, agent, make_skill, at_once):
    keyed = at_once(
        10, "/calls", {"skill": make_skill(kind="action", confirmation_policy="never")}, {"Idempotency-Key": "k"}
    )
    assert sorted(answer.status_code for answer in keyed) == [200] + [409] * 9

    by_user, by_operator = (agent.call(make_skill(kind="action", confirm_by=who)) for who in ("user", "operator"))
    expect(api.post(f"/calls/{by_operator['call_id']}/decision", json={"approve": True}))
    for held in (by_user, by_operator):
        answers = at_once(10, f"/calls/{held['call_id']}/confirm", {"approve": True})
        assert sorted(answer.json()["status"] for answer in answers) == ["ready"] + ["running"] * 9
