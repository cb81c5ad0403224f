"""Replays through the API. No worker runs here, so the tests take its turns themselves."""

import itertools
from datetime import timedelta
from functools import partial

import pytest
from aiohttp import web
from django.utils import timezone

from agents_app.call_log.retention import erasure, pruning
from agents_app.evaluations import trials
from agents_app.evaluations.replay import running, sampling, starting
from agents_app.models import Call, Replay, ReplayedCall
from skills_app.accounts.actor import COMMAND_LINE
from skills_app.models import Skill
from tests.harness.clients import expect

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


def finish(replay_id):
    while running.work_on(replay_id):
        pass


@pytest.fixture
def replay(api):
    def run(name, version):
        started = expect(api.post(f"/skills/{name}/replays", json={"version": version}), 202)
        finish(started["id"])
        return expect(api.get(f"/replays/{started['id']}"))

    return run


@pytest.fixture
def orders(make_skill, downstream):
    """Makes a skill whose live version asks /old."""
    downstream.on("/old", {"state": "shipped"})
    downstream.on("/down", {"error": "down"}, status=500)
    return lambda **fields: make_skill(**{"parameters": ORDER, "executor": downstream.executor("/old")} | fields)


def reasons(found):
    return {each["reason"]: each["count"] for each in found["not_replayed"]}


def logged(api, name, **filters):
    return expect(api.get("/calls", params={"skill": name, **filters}))["results"]


def test_a_version_that_would_run_in_the_background_is_not_run(agent, orders, downstream, new_version, replay):
    agent.call(name := orders(), {"order": "A"})
    found = replay(name, new_version(name, timeout_s=3600))
    assert (reasons(found), len(downstream.requests)) == ({"long": 1}, 1)


def test_a_failing_version_is_broken_and_its_runs_are_logged_apart(api, agent, orders, downstream, new_version, replay):
    name = orders()
    for order in ("A", "B", "B"):
        agent.call(name, {"order": order}, conversation="one")
    found = replay(name, new_version(name, executor=downstream.executor("/down")))
    assert (found["verdict"], found["counts"]["total"], found["counts"]["broken"]) == ("broken", 2, 2)
    first = found["differences"][0]
    assert (first["live"]["status"], first["candidate"]["code"]) == ("ok", "DOWNSTREAM_ERROR")
    assert expect(api.get(f"/calls/{first['candidate']['call_id']}"))["channel"] == "replay"
    assert len(logged(api, name)) == 3
    assert len(logged(api, name, replays=True)) == 2 * (6 + 2)


def test_differences_are_masked_and_a_timestamp_is_none(api, as_role, agent, orders, downstream, new_version, replay):
    clock = itertools.count()
    downstream.on(
        "/old", lambda _: {"at": next(clock), "state": "shipped", "card": "6222-0001", "note": "by 6222-0001"}
    )
    downstream.on(
        "/same", lambda _: {"at": next(clock), "state": "shipped", "card": "6222-0001", "note": "by 6222-0001"}
    )
    downstream.on("/new", lambda _: {"at": next(clock), "card": "6222-0002", "note": "by 6222-0002"})
    name = orders(sensitive=["card"])
    agent.call(name, {"order": "A"})
    assert replay(name, new_version(name, executor=downstream.executor("/same")))["verdict"] == "same"
    found = replay(name, new_version(name, executor=downstream.executor("/new"), sensitive=[]))
    assert found["verdict"] == "changed"
    assert found["differences"][0]["fields"] == [
        {"path": "state", "live": '"shipped"', "candidate": None},
        {"path": "card", "live": "***", "candidate": "***"},
        {"path": "note", "live": '"by ***"', "candidate": '"by ***"'},
    ]
    assert "6222-000" not in str(list(Call.objects.filter(skill=name).values("result", "raw_result")))
    seen = expect(as_role("viewer").get(f"/replays/{found['id']}"))
    assert (seen["verdict"], seen["counts"], seen["differences"]) == ("changed", found["counts"], [])


def test_an_outage_and_a_passing_failure_are_not_broken(agent, orders, downstream, new_version, replay):
    name = orders()
    agent.call(name, {"order": "A"})
    statuses = itertools.chain([500] * 3, itertools.repeat(200))
    downstream.on("/flaky", lambda _: web.json_response({"state": "shipped"}, status=next(statuses)))
    assert replay(name, new_version(name, executor=downstream.executor("/flaky")))["verdict"] == "same"
    downstream.on("/old", {}, status=500)
    found = replay(name, new_version(name, executor=downstream.executor("/down")))
    assert (found["verdict"], reasons(found)) == ("nothing_to_replay", {"outage": 1})


def test_an_action_is_only_prechecked_and_a_missing_context_key_breaks_it(
    agent, orders, downstream, new_version, replay
):
    name = orders(kind="action", confirmation_policy="never")
    assert agent.call(name, {"order": "A"}, context={"shop": {"id": 7}})["status"] == "ok"
    parameters = ORDER | {"properties": ORDER["properties"] | {"shop": {"type": "integer"}}}
    sent = replay(name, new_version(name, parameters=parameters, bind={"shop": "context.shop.id"}))
    assert (sent["verdict"], reasons(sent)) == ("nothing_to_replay", {"context": 1})
    missing = replay(name, new_version(name, bind={"shop": "context.tenant"}))
    assert (missing["verdict"], missing["differences"][0]["candidate"]["code"]) == ("broken", "MISSING_CONTEXT")
    as_query = replay(name, new_version(name, bind={}, kind="query"))
    assert (as_query["verdict"], reasons(as_query)) == ("same", {"action": 1})
    assert len(downstream.requests) == 1


def test_a_context_value_that_was_bound_is_known_from_the_arguments(agent, orders, downstream, new_version, replay):
    name = orders(bind={"shop": "context.shop"})
    agent.call(name, {"order": "A"}, context={"shop": "north", "locale": "de"})
    assert replay(name, new_version(name, description="Other."))["counts"]["same"] == 1
    assert [request.query["shop"] for request in downstream.requests] == ["north"] * 3


def test_a_call_from_before_context_keys_were_logged_proves_no_key_missing(agent, orders, new_version, replay):
    name = orders(bind={"shop": "context.shop"})
    agent.call(name, {"order": "A"}, context={"shop": "north", "tenant": "t"})
    Call.objects.filter(skill=name).update(context_keys=None, at=timezone.now() - timedelta(days=3650))
    assert replay(name, new_version(name, description="Other."))["differences"] == []
    assert Call.objects.filter(skill=name, channel="replay", status="ok").count() == 2
    assert reasons(replay(name, new_version(name, bind={"shop": "context.tenant"}))) == {"context": 1}


def test_a_new_step_that_needs_a_missing_key_breaks_an_action(agent, orders, make_skill, new_version, replay):
    action = {"kind": "action", "confirmation_policy": "never"}
    plain, bound = orders(**action), orders(**action, bind={"shop": "context.shop"})
    name = make_skill(**action, parameters=ORDER, executor={"type": "workflow", "steps": [{"skill": plain}]})
    assert agent.call(name, {"order": "A"})["status"] == "ok"
    found = replay(name, new_version(name, executor={"type": "workflow", "steps": [{"skill": bound}]}))
    assert (found["verdict"], found["differences"][0]["candidate"]["code"]) == ("broken", "MISSING_CONTEXT")


def test_masked_arguments_are_never_sent(agent, orders, downstream, new_version, replay):
    name = orders(sensitive=["order"])
    agent.call(name, {"order": "A-1234"})
    stricter = ORDER | {"properties": {"order": {"type": "string", "pattern": "^A"}}}
    found = replay(name, new_version(name, parameters=stricter))
    assert (found["verdict"], reasons(found), len(downstream.requests)) == ("nothing_to_replay", {"masked": 1}, 1)
    more = {"type": "object", "properties": ORDER["properties"] | {"year": {}}, "required": ["order", "year"]}
    assert replay(name, new_version(name, parameters=more))["verdict"] == "broken"


def test_no_step_is_held_for_confirmation(api, agent, orders, make_skill, new_version, replay):
    plain, careful = orders(), orders(confirmation_policy="always")
    name = make_skill(parameters=ORDER, executor={"type": "workflow", "steps": [{"skill": plain}]})
    assert agent.call(name, {"order": "A"})["status"] == "ok"
    found = replay(name, new_version(name, executor={"type": "workflow", "steps": [{"skill": careful}]}))
    assert reasons(found) == {"confirmation": 1}
    assert [call["status"] for call in logged(api, careful, replays=True)] == ["rejected"]


def test_the_cap_keeps_a_quiet_agents_call(agent, make_agent, orders, new_version, replay, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_CALLS", 3)
    quiet = make_agent()
    name = orders(allowlist=[agent.name, quiet.name])
    quiet.call(name, {"order": "Q"})
    for order in "ABCD":
        agent.call(name, {"order": order}, context={"shop": "north"})
    found = replay(name, new_version(name, bind={"shop": "context.shop"}))
    assert (found["counts"]["total"], found["counts"]["broken"]) == (3, 1)


def test_a_version_that_always_fails_passes_no_evaluation_even_with_an_empty_log(
    api, agent, orders, downstream, new_version, ranker
):
    name = orders()
    case = {"agent": agent.name, "message": "Where is A?", "skill": name, "arguments": {"order": "A"}}
    expect(api.post("/test-cases", json=case), 201)
    new_version(name, executor=downstream.executor("/down"))
    started = expect(api.post(f"/skills/{name}/evaluations", json={"connection": ""}), 202)
    while trials.run_next(started["id"]):
        pass
    assert expect(api.get(f"/evaluations/{started['id']}"))["verdict"] is None
    finish(started["replay_id"])
    ended = expect(api.get(f"/evaluations/{started['id']}"))
    assert (ended["verdict"], ended["summary"]["broken_calls"]) == ("regressed", 1)


def test_a_broken_replay_closes_the_gate_after_a_passed_evaluation(
    api, agent, orders, downstream, new_version, replay, model
):
    name = orders()
    version = new_version(name, executor=downstream.executor("/down"))
    skill = Skill.objects.get(name=name)
    passed = {"status": "finished", "verdict": "passed", "connection": model.connection}
    skill.evaluations.create(version=skill.versions.get(number=version), baseline=skill.live, **passed)
    expect(api.patch(f"/skills/{name}", json={"require_evaluation": True}))
    agent.call(name, {"order": "A"})
    assert replay(name, version)["verdict"] == "broken"
    downstream.on("/old", {}, status=500)
    assert replay(name, version)["verdict"] == "nothing_to_replay"
    refusal = expect(api.post(f"/skills/{name}/publish", json={"version": version}), 409)["error"]
    assert (refusal["code"], "replay" in refusal["message"]) == ("EVALUATION_REQUIRED", True)
    downstream.on("/old", {})
    downstream.on("/down", {})
    assert replay(name, version)["verdict"] == "same"
    expect(api.post(f"/skills/{name}/publish", json={"version": version}))


def test_a_replay_is_due_when_the_last_is_old_or_had_nothing_to_take(agent, orders, new_version):
    name = orders()
    new_version(name, title="New")
    skill = Skill.objects.get(name=name)
    due = partial(starting.create_if_due, COMMAND_LINE, skill, skill.waiting)
    assert (due().verdict, due()) == ("nothing_to_replay", None)
    agent.call(name, {"order": "A"})
    started = due()
    assert due() is None
    finish(started.id)
    assert due() is None
    skill.replays.update(created_at=timezone.now() - timedelta(hours=2))
    assert due().id > started.id


def test_another_worker_goes_on_once_a_dead_ones_claim_ends(api, agent, orders, new_version):
    name = orders()
    agent.call(name, {"order": "A"})
    started = expect(api.post(f"/skills/{name}/replays", json={"version": new_version(name, title="New")}), 202)
    replays = Replay.objects.filter(id=started["id"])
    replays.update(claimed_until=timezone.now() + timedelta(minutes=1))
    finish(started["id"])
    assert expect(api.get(f"/replays/{started['id']}"))["verdict"] is None
    replays.update(claimed_until=timezone.now())
    finish(started["id"])
    assert replays.get().verdict == "same"


def test_differences_go_with_their_calls(api, agent, orders, downstream, new_version, replay, unique):
    name, user = orders(), unique("user")
    agent.call(name, {"order": "A"}, user=user)
    other = agent.call(name, {"order": "B"})
    found = replay(name, new_version(name, executor=downstream.executor("/down")))
    kept = ReplayedCall.objects.filter(replay=found["id"])
    erasure.erase(COMMAND_LINE, erasure.EndUser(user=user))
    assert (kept.count(), Call.objects.filter(user=user).count()) == (1, 0)
    pruning.remove(Call.objects.filter(id=other["call_id"]))
    assert expect(api.get(f"/replays/{found['id']}")) == found | {
        "differences": [],
        "progress": {"done": 0, "total": 0},
    }
