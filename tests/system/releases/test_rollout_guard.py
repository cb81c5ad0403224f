import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from skills_app.core.calls.bucketing import bucket
from tests.harness.clients import expect


@pytest.fixture
def skill(make_skill, new_version, downstream, end_rollout_afterwards):
    """v1 calls /old and v2 calls /new. Both work until a test says otherwise."""
    downstream.on("/old", {"ok": True})
    downstream.on("/new", {"ok": True})
    name = make_skill(executor=downstream.executor("/old"))
    new_version(name, executor=downstream.executor("/new"))
    end_rollout_afterwards(name)
    return name


@pytest.fixture
def roll_out(api, skill):
    return lambda percent, **plan: expect(
        api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": percent} | plan)
    )


@pytest.fixture
def rollout(api, skill):
    return lambda: expect(api.get(f"/skills/{skill}"))["rollout"]


@pytest.fixture
def settled(server, skill, wait_until):
    """Waits until the guard has read every call so far, or has ended the rollout."""
    unread = """
        SELECT 1 FROM agents_app_rollout r JOIN skills_app_skill s ON s.id = r.skill_id
        JOIN agents_app_call c ON c.skill = s.name WHERE s.name = %s AND c.finished_at > r.watched_until
    """
    return lambda: wait_until(lambda: not server.sql(unread, [skill]))


def call_as(agent, skill, users):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda user: agent.call(skill, {}, user=user), users))


def users_on(skill, percent, count, candidate=True):
    users = (f"u{number}" for number in itertools.count())
    return list(itertools.islice((user for user in users if (bucket(skill, user) <= percent) == candidate), count))


@contextmanager
def load(agent, skill):
    stop, numbers = threading.Event(), itertools.count()

    def keep_calling():
        while not stop.is_set():
            agent.call(skill, {}, user=f"u{next(numbers) % 2000}")

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(keep_calling) for _ in range(4)]
        try:
            yield
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def guard_records(api, skill):
    """What the guard did to rollouts. It also signs the alert that a skill is failing, which may come first."""
    records = expect(api.get("/audit", params={"skill": skill}))["results"]
    return [record for record in records if record["actor"] == "guard" and record["action"].startswith("rollout.")]


def test_a_broken_version_released_under_load_is_rolled_back(
    api, agent, skill, downstream, roll_out, rollout, add_webhook, wait_until
):
    add_webhook(events=["rollout.guard_rollback"])
    downstream.on("/new", {"error": "broken"}, status=500)
    with load(agent, skill):
        revision = roll_out(10)["revision"]
        wait_until(lambda: rollout() is None)

    assert {(answer["version"], answer["status"]) for answer in call_as(agent, skill, users_on(skill, 10, 5))} == {
        (1, "ok")
    }
    (record,) = guard_records(api, skill)
    assert (record["action"], record["before"]["percent"]) == ("rollout.guard_rollback", 10)
    assert record["after"]["figures"]["evidence"] >= 20
    (sent,) = wait_until(lambda: downstream.sent_to("/hook"))
    assert (sent.json["type"], sent.json["data"]["skill"]) == ("rollout.guard_rollback", skill)
    # An operator who was looking at the rollout is told, and undoes nothing.
    late = api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 50, "expected_revision": revision})
    assert (late.status_code, rollout()) == (409, None)


def test_invalid_arguments_are_harm(api, agent, skill, new_version, rollout, wait_until):
    number = new_version(skill, parameters={"type": "object", "properties": {"id": {}}, "required": ["id"]})
    expect(api.put(f"/skills/{skill}/rollout", json={"version": number, "percent": 20}))
    with load(agent, skill):
        wait_until(lambda: rollout() is None)
    assert guard_records(api, skill)[0]["after"]["test"] == "comparison"


def test_a_new_skill_that_never_works_is_ended(api, agent, make_skill, downstream, wait_until):
    downstream.on("/new", {"error": "broken"}, status=500)
    name = make_skill(executor=downstream.executor("/new"), publish=False)
    expect(api.put(f"/skills/{name}/rollout", json={"version": 1, "percent": 50}))
    call_as(agent, name, users_on(name, 50, 10))
    assert wait_until(lambda: guard_records(api, name))[0]["after"]["test"] == "never_worked"


def test_one_stuck_user_ends_nothing(api, agent, skill, downstream, roll_out, rollout, settled):
    roll_out(50)
    call_as(agent, skill, users_on(skill, 50, 25) + users_on(skill, 50, 25, candidate=False))
    for path in ("/old", "/new"):
        downstream.on(path, {"error": "bad input"}, status=500)
    call_as(agent, skill, users_on(skill, 50, 1) * 60)
    settled()
    assert rollout()["percent"] == 50
    assert expect(api.get(f"/skills/{skill}/rollout/comparison"))["verdict"] != "worse"


def test_with_the_guard_off_the_comparison_still_tells(api, agent, skill, downstream, roll_out, rollout, settled):
    def compared():
        return expect(api.get(f"/skills/{skill}/rollout/comparison"))

    downstream.on("/new", {"error": "broken"}, status=500)
    roll_out(50, guard=False)
    assert compared()["verdict"] == "not_enough_data"
    call_as(agent, skill, sorted(users_on(skill, 50, 20) + users_on(skill, 50, 25, candidate=False)))
    settled()
    found = compared()
    assert (found["verdict"], found["live"]["calls"], found["candidate"]["subjects"]) == ("worse", 25, 20)
    assert found["candidate"]["failures"]["low"] > found["live"]["failures"]["high"] > 0
    assert rollout()["percent"] == 50


def test_the_ramp_holds_without_data_and_never_publishes(api, agent, skill, roll_out, rollout, settled, wait_until):
    roll_out(20, ramp={"steps": [20, 100], "minutes": 0, "subjects": 3})
    first, second, third = users_on(skill, 20, 3)
    call_as(agent, skill, [first, second] * 3 + users_on(skill, 20, 5, candidate=False))
    settled()
    assert expect(api.get(f"/skills/{skill}/rollout/comparison"))["ramp"]["subjects"] == 2
    assert rollout()["percent"] == 20

    call_as(agent, skill, [third])
    wait_until(lambda: rollout()["percent"] == 100)
    call_as(agent, skill, [first, second, third])
    settled()
    assert (expect(api.get(f"/skills/{skill}"))["live_version"], rollout()["percent"]) == (1, 100)


def test_the_ramp_waits_out_its_time(agent, skill, roll_out, rollout, settled):
    roll_out(20, ramp={"steps": [20, 100], "minutes": 60, "subjects": 1})
    for user in users_on(skill, 20, 2):
        call_as(agent, skill, [user])
        settled()
    assert rollout()["percent"] == 20


@pytest.mark.parametrize(
    ("plan", "field"), [({"ramp": {}, "guard": False}, "guard"), ({"ramp": {"steps": [50, 5]}}, "ramp.steps")]
)
def test_a_senseless_ramp_is_refused(api, skill, plan, field):
    refused = expect(api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 5} | plan), 400)
    assert list(refused["error"]["fields"]) == [field]


def test_the_preview_says_who_moves_and_when_the_split_is_by_agent(api, agent, skill, roll_out):
    users = [f"u{number}" for number in range(30)]
    call_as(agent, skill, [*users, ""])
    roll_out(20)
    preview = expect(api.post(f"/skills/{skill}/rollout/preview", json={"version": 2, "percent": 60}))
    before = {user for user in [*users, ""] if agent.call(skill, {}, user=user)["version"] == 2}
    roll_out(60)
    after = {user for user in [*users, ""] if agent.call(skill, {}, user=user)["version"] == 2}
    assert (preview["subjects"], preview["candidate_subjects"]) == (31, len(after))
    assert (preview["joining"], preview["leaving"]) == (len(after - before), 0)
    assert preview["split_by_agent"] == {}
    call_as(agent, skill, [""] * 100)
    preview = expect(api.post(f"/skills/{skill}/rollout/preview", json={"version": 2, "percent": 60}))
    assert preview["split_by_agent"] == {agent.name: "" in after}
