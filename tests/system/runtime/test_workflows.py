from types import SimpleNamespace

import pytest

from tests.harness.clients import expect

ID = {"order_id": {"type": "integer", "required": True}}


@pytest.fixture
def shop(make_skill, downstream):
    downstream.on("/order", {"order_id": 7, "st": 3, "card": "6222020011112222"})
    downstream.on("/refund", {"refunded": 1, "internal": "x"})
    returns = {"type": "object", "properties": {"order_id": {"type": "integer"}, "st": {}, "card": {}}}
    return SimpleNamespace(
        order=make_skill(
            parameters=ID,
            returns=returns,
            sensitive=["card"],
            output_fields=["st"],
            output_labels={"st": "状态"},
            executor=downstream.executor("/order"),
        ),
        refund=make_skill(
            parameters=ID | {"state": {"type": "integer"}, "account": {"type": "string"}},
            output_fields=["refunded"],
            executor=downstream.executor("/refund", "POST"),
        ),
    )


@pytest.fixture
def workflow(make_skill):
    def make(*steps, **definition):
        steps = [step if isinstance(step, dict) else {"skill": step} for step in steps]
        definition = {"parameters": ID, "confirmation_policy": "never", **definition}
        return make_skill(executor={"type": "workflow", "steps": steps}, **definition)

    return make


def paths(downstream):
    return [request.path for request in downstream.requests]


def test_it_pauses_at_a_step_and_resumes_there(server, agent, shop, workflow, downstream, confirm):
    name = workflow(
        {"skill": shop.order, "output_mapping": {"st": "status", "card": "paid_with"}},
        {"skill": shop.refund, "input_mapping": {"order_id": "order_id", "state": "status", "account": "paid_with"}},
    )
    held = agent.call(name, {"order_id": 7})
    assert (held["status"], paths(downstream)) == ("awaiting_confirmation", ["/order"])
    done = confirm(held)
    assert (done["call_id"], done["result"]) == (held["call_id"], {"refunded": 1})
    assert paths(downstream) == ["/order", "/refund"]
    assert downstream.requests[1].json == {"order_id": 7, "state": 3, "account": "6222020011112222"}
    rows = server.sql("SELECT * FROM agents_app_call WHERE agent = %s ORDER BY id", [agent.name])
    assert [(row["skill"], row["step"], row["status"]) for row in rows] == [
        (name, None, "ok"),
        (shop.order, 0, "ok"),
        (shop.refund, 1, "ok"),
    ]
    assert {str(row["parent"]) for row in rows[1:]} == {held["call_id"]}
    assert "6222020011112222" not in str(rows)


def test_repeating_a_steps_approval_does_not_approve_the_next(agent, shop, workflow, downstream, confirm):
    first = agent.call(workflow(shop.refund, workflow(shop.order, shop.refund)), {"order_id": 7})
    second = confirm(first)
    assert confirm(first) == confirm(first["confirmation"]) == second != first
    assert paths(downstream) == ["/refund", "/order"]
    assert confirm(second)["status"] == "ok"
    assert paths(downstream) == ["/refund", "/order", "/refund"]


def test_declining_a_step_says_what_was_already_done(agent, shop, workflow, confirm):
    declined = confirm(confirm(agent.call(workflow(shop.refund, shop.refund), {"order_id": 7})), False)
    assert declined["status"] == "declined"
    assert f"Already done: {shop.refund}" in declined["error"]["action"]


def test_a_workflow_with_an_action_is_an_action(api, agent, shop, workflow, downstream, confirm):
    name = workflow(shop.order, shop.refund, confirmation_policy=None)
    assert expect(api.get(f"/skills/{name}"))["definition"]["kind"] == "action"
    held = agent.call(name, {"order_id": 7})
    assert not downstream.requests
    at_step = confirm(held)
    assert confirm(held) == at_step == expect(agent.get(f"/calls/{at_step['call_id']}"))
    assert api.post(f"/calls/{held['call_id']}/decision", json={"approve": True}).status_code == 409
    assert paths(downstream) == ["/order"]
    done = confirm(at_step)
    assert (done["status"], done["call_id"]) == ("ok", held["call_id"])


def test_each_step_is_authorised(api, agent, shop, workflow, downstream):
    name = workflow(shop.order)
    expect(api.patch(f"/skills/{shop.order}", json={"allowlist": []}))
    answer = agent.call(name, {"order_id": 7})
    assert (answer["status"], answer["error"]["code"]) == ("rejected", "SKILL_UNAVAILABLE")
    assert not downstream.requests


def test_switching_a_paused_workflow_off_stops_its_step(api, agent, shop, workflow, downstream, confirm):
    name = workflow(shop.refund)
    held = agent.call(name, {"order_id": 7})
    expect(api.patch(f"/skills/{name}", json={"enabled": False}))
    assert confirm(held["confirmation"])["status"] == "rejected"
    assert not downstream.requests


def test_steps_keep_their_versions_unless_rolled_back(api, agent, shop, workflow, downstream, confirm, release):
    name = workflow(shop.refund, shop.order)
    before = agent.call(name, {"order_id": 7})
    release(shop.order, executor=downstream.executor("/order-v2"))
    after = agent.call(name, {"order_id": 7})
    assert confirm(before)["result"] == {"状态": 3}
    expect(api.post(f"/skills/{shop.order}/rollback", json={"version": 1}))
    assert confirm(after)["status"] == "failed"
    assert "/order-v2" not in paths(downstream)


def test_when_skips_a_step(agent, shop, workflow, downstream):
    name = workflow({"skill": shop.order, "output_mapping": {"st": "st"}}, {"skill": shop.refund, "when": "st > 5"})
    assert agent.call(name, {"order_id": 7})["result"] == {"状态": 3}
    assert paths(downstream) == ["/order"]


def test_bind_and_prerequisites_apply_to_steps(agent, make_skill, shop, workflow, downstream):
    mine = make_skill(parameters=ID, bind={"order_id": "user"}, requires=[shop.order], executor=downstream.executor())
    steps = shop.order, {"skill": mine, "input_mapping": {"order_id": "order_id"}}
    assert agent.call(workflow(*steps), {"order_id": 7}, user="99")["status"] == "ok"
    assert downstream.requests[1].query["order_id"] == "99"
    assert agent.call(workflow(mine), {"order_id": 7}, user="99")["error"]["code"] == "PREREQUISITE"


def test_a_failed_step_is_named_and_stops_the_rest(agent, shop, workflow, downstream):
    downstream.on("/order", {}, delay=30)
    answer = agent.call(workflow(shop.order, shop.refund, timeout_s=0.3), {"order_id": 7})
    assert (answer["status"], answer["error"]["code"]) == ("failed", "SKILL_TIMEOUT")
    assert answer["error"]["message"].startswith(f"Step 1 ({shop.order})")
    assert "/refund" not in paths(downstream)


def test_steps_that_do_not_fit_are_refused_on_save(api, make_skill, shop, workflow, unique):
    def fault(*steps, parameters=ID):
        body = {"description": "d", "parameters": parameters, "executor": {"type": "workflow", "steps": steps}}
        return expect(api.post("/skills", json={"name": unique("w"), **body}), 400)["error"]["message"]

    assert "No skill is called" in fault({"skill": "missing"})
    assert "client-run" in fault({"skill": make_skill()})
    assert "needs order_id" in fault({"skill": shop.order}, parameters={})
    assert "does not return total" in fault({"skill": shop.order, "output_mapping": {"total": "t"}})
    assert "variable typo" in fault({"skill": shop.order, "input_mapping": {"order_id": "typo"}})
    assert "typo is unknown" in fault({"skill": shop.order, "when": "typo > 1"})
    inner = workflow(shop.order)
    cycle = {"executor": {"type": "workflow", "steps": [{"skill": workflow(inner)}]}}
    assert "leads back" in api.post(f"/skills/{inner}/versions", json=cycle).text


def test_a_version_that_would_break_a_workflow_is_flagged(api, shop, workflow):
    name = workflow(shop.order)
    stricter = {"parameters": ID | {"region": {"type": "string", "required": True}}}
    (warning,) = expect(api.post(f"/skills/{shop.order}/versions", json=stricter), 201)["warnings"]
    assert name in warning
    assert "region" in warning


def test_a_step_that_becomes_an_action_is_flagged(api, shop, workflow):
    name = workflow(shop.order)
    assert name in expect(api.post(f"/skills/{shop.order}/versions", json={"kind": "action"}), 201)["warnings"][0]


def test_a_workflow_is_served_as_an_action_while_a_step_is_one(api, agent, shop, workflow, release, wait_until):
    inner = workflow(shop.order)
    names = [inner, workflow(inner)]

    def served_as(kind, read_only):
        tools = {tool["name"]: tool for tool in expect(agent.get("/tools", params={"format": "mcp"}))["tools"]}
        kinds = {skill["name"]: skill["kind"] for skill in expect(agent.get("/config"))["skills"]}
        return all(
            name in tools and (kinds[name], tools[name]["annotations"]["readOnlyHint"]) == (kind, read_only)
            for name in names
        )

    wait_until(lambda: served_as("query", True))
    release(shop.order, kind="action", confirmation_policy="never")
    assert agent.call(names[1], {"order_id": 7})["status"] == "ok"
    wait_until(lambda: served_as("action", False), timeout=10)
    expect(api.post(f"/skills/{shop.order}/rollback", json={"version": 1}))
    wait_until(lambda: served_as("query", True))
    expect(api.put(f"/skills/{shop.order}/rollout", json={"version": 2, "percent": 100}))
    wait_until(lambda: served_as("action", False))


def test_a_silent_workflow_whose_step_became_an_action_is_unknown(
    server, agent, shop, workflow, downstream, release, wait_until
):
    def fall_silent(request):
        """As the sweeper finds the rows of a worker that died."""
        server.sql("UPDATE agents_app_call SET deadline = now() WHERE agent = %s", [agent.name])
        ended = "SELECT status, error FROM agents_app_call WHERE skill = %s AND deadline IS NULL"
        swept.extend(wait_until(lambda: server.sql(ended, [name])))

    swept, name = [], workflow(shop.order)
    release(shop.order, kind="action", confirmation_policy="never", timeout_s=60)
    downstream.on("/order", fall_silent)
    agent.call(name, {"order_id": 7})
    assert swept[0]["status"] == "unknown"
    assert "Do not repeat it" in swept[0]["error"]


def test_an_unknown_step_after_an_action_is_not_called_a_failure(
    agent, shop, workflow, downstream, make_skill, confirm
):
    downstream.on("/ship", {}, status=504)
    ship = make_skill(executor=downstream.executor("/ship", "POST"), confirmation_policy="never")
    answer = confirm(agent.call(workflow(shop.refund, ship), {"order_id": 7}))
    assert answer["status"] == "unknown"
    assert f"Already done: {shop.refund}" in answer["error"]["action"]
    assert "may have taken effect" in answer["error"]["action"]


def test_a_wait_that_expires_says_what_was_already_done(server, agent, shop, workflow, confirm, logged, wait_until):
    first = agent.call(workflow(shop.refund, shop.refund), {"order_id": 7})
    second = confirm(first)
    server.sql("UPDATE agents_app_call SET deadline = now() WHERE agent = %s AND deadline > now()", [agent.name])
    at_once = confirm(second)
    wait_until(lambda: logged(first)["status"] == "declined")
    for answer in (at_once, expect(agent.get(f"/calls/{first['call_id']}"))):
        assert (answer["status"], answer["error"]["code"]) == ("declined", "EXPIRED")
        assert f"Already done: {shop.refund}" in answer["error"]["action"]


def test_a_labelled_field_stays_sensitive(server, agent, make_skill, workflow, downstream):
    downstream.on("/user", {"user": {"tel": "13800138000"}})
    step = make_skill(sensitive=["user.tel"], output_labels={"user.tel": "电话"}, executor=downstream.executor("/user"))
    for name in (step, workflow(step)):
        assert agent.call(name, {"order_id": 7})["result"] == {"user": {"电话": "13800138000"}}
    rows = server.sql("SELECT result, raw_result FROM agents_app_call WHERE agent = %s", [agent.name])
    assert [row["result"] for row in rows] == ['{"user":{"电话":"***"}}'] * 3
    assert "13800138000" not in str(rows)
