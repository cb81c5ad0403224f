"""The guard, the comparison and the ramp, on real calls. No job runs here, so a test says when the guard reads."""

import itertools
from datetime import timedelta

import pytest
from django.utils import timezone

from agents_app.call_log.retention import pruning
from agents_app.models import Call, Pair, Rollout
from agents_app.releases import guard, sides
from skills_app.core.calls.bucketing import bucket
from tests.harness.clients import expect

NEEDS_ID = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}


class Trial:
    """A skill whose version 1 calls /old, and whose version 2 calls /new. Both work until a test says otherwise."""

    def __init__(self, api, agent, name):
        self.api, self.agent, self.name = api, agent, name

    def roll_out(self, percent, **plan):
        expect(self.api.put(f"/skills/{self.name}/rollout", json={"version": 2, "percent": percent} | plan))

    def call(self, users, arguments=None, **fields):
        return [self.agent.call(self.name, arguments or {}, user=user, **fields) for user in users]

    def users(self, percent, count, candidate=True):
        users = (f"u{number}" for number in itertools.count())
        return list(itertools.islice((u for u in users if (bucket(self.name, u) <= percent) == candidate), count))

    @property
    def rollout(self):
        return Rollout.objects.filter(skill__name=self.name).first()

    def watch(self):
        """Run the guard's job, and return the percentage that it leaves."""
        if rollout := self.rollout:  # Read once: a quick check after a failed call may end it at any moment.
            guard.watch(rollout, timezone.now())
        return (rollout := self.rollout) and rollout.percent

    def compared(self):
        return expect(self.api.get(f"/skills/{self.name}/rollout/comparison"))

    def ended_by(self):
        records = expect(self.api.get("/audit", params={"skill": self.name}))["results"]
        return next((record["after"]["test"] for record in records if record["actor"] == "guard"), None)


@pytest.fixture
def trial(api, agent, make_skill, new_version, downstream):
    def make(method="GET", both=None, **candidate):
        downstream.on("/old", {"ok": True})
        downstream.on("/new", {"ok": True})
        name = make_skill(executor=downstream.executor("/old", method), confirmation_policy="never", **both or {})
        new_version(name, **{"executor": downstream.executor("/new", method)} | candidate)
        return Trial(api, agent, name)

    return make


def test_a_failing_query_is_ended_without_the_job_and_nobody_sees_it_fail(trial, downstream, wait_until):
    skill = trial()
    downstream.on("/new", {}, status=404)
    skill.roll_out(100)
    assert {answer["status"] for answer in skill.call(["ann"] * 6)} == {"ok"}
    assert wait_until(skill.ended_by) == "pairs"


@pytest.mark.parametrize("conversation", ["", "c"], ids=["plain", "with the loop guard"])
@pytest.mark.parametrize(
    "candidate",
    [
        {},
        {"bind": {"tenant": "context.tenant"}},
        {"parameters": NEEDS_ID},
        {"parameters": NEEDS_ID, "ask_user": ["id"]},
    ],
    ids=["404", "missing context", "invalid arguments", "asks"],
)
def test_an_action_that_fails_or_refuses_every_call_is_ended(trial, downstream, wait_until, candidate, conversation):
    skill = trial("POST", **candidate)
    downstream.on("/new", {}, status=404)
    skill.roll_out(100)
    skill.call(["ann"] * 7, conversation=conversation)
    assert wait_until(skill.ended_by) == "never_worked"


def test_a_workflow_whose_new_step_is_not_allowed_is_ended(trial, make_skill, downstream, wait_until):
    step = make_skill(executor=downstream.executor("/step"), allowlist=[])
    skill = trial(executor={"type": "workflow", "steps": [{"skill": step}]})
    skill.roll_out(100)
    assert skill.call(["ann"] * 7)[0]["error"]["code"] == "SKILL_UNAVAILABLE"
    assert wait_until(skill.ended_by) == "never_worked"


def test_input_that_both_versions_refuse_is_not_the_candidates_fault(trial):
    skill = trial("POST", both={"parameters": NEEDS_ID})
    skill.roll_out(100)
    assert skill.call(["ann"] * 12, conversation="c")[-1]["error"]["code"] == "LOOP_DETECTED"
    assert (skill.watch(), skill.compared()["verdict"]) == (100, "failing")


def test_a_refusal_counts_if_the_live_version_refuses_only_the_renamed_parameter(trial, wait_until):
    renamed = {"type": "object", "properties": {"key": {"type": "string"}}}
    skill = trial(both={"parameters": NEEDS_ID}, parameters=renamed, bind={"tenant": "context.tenant"})
    skill.roll_out(100)
    skill.call(["ann"] * 7, {"key": "1"})
    assert wait_until(skill.ended_by) == "never_worked"


def test_an_outage_at_100_percent_does_not_end_a_querys_rollout(trial, downstream):
    skill = trial()
    skill.roll_out(100)
    for path in ("/old", "/new"):
        downstream.on(path, {}, status=500)
    skill.call([f"u{number}" for number in range(15)])
    assert (skill.watch(), skill.compared()["verdict"]) == (100, "failing")


def test_a_user_who_failed_before_the_rollout_does_not_end_it(trial, downstream):
    skill = trial("POST")
    skill.call(["bob"])
    for path in ("/old", "/new"):
        downstream.on(path, {}, status=404)
    skill.call(["ann"])
    skill.roll_out(100)
    skill.call(["ann"] * 12)
    assert skill.watch() == 100


@pytest.mark.parametrize(("status", "left"), [(500, 100), (200, None)])
def test_the_connections_other_skills_tell_an_outage(api, trial, make_skill, downstream, unique, status, left):
    connection = unique("erp")
    expect(api.post("/connections", json={"name": connection, "kind": "http", "url": downstream.url}), 201)
    on = lambda path: {"type": "http", "connection": connection, "method": "POST", "path": path}  # noqa: E731
    skill = trial("POST", executor=on("/new"))
    other = Trial(api, skill.agent, make_skill(executor=on("/other"), confirmation_policy="never"))
    downstream.on("/new", {}, status=500)
    downstream.on("/other", {}, status=status)
    skill.roll_out(100)
    for _ in range(8):
        other.call(["bob"])
        skill.call(["ann"])
        skill.watch()
    assert skill.watch() == left


def test_bad_feedback_ends_a_rollout_and_counts_once_for_a_call(trial, agent, wait_until):
    skill = trial()
    skill.roll_out(100)

    def complain(times):
        (answer,) = skill.call(["ann"])
        for _ in range(times):
            expect(agent.post(f"/calls/{answer['call_id']}/feedback", json={"good": False, "user": "ann"}))
            skill.watch()

    complain(times=8)
    assert (skill.watch(), skill.compared()["candidate"]["bad_feedback"]) == (100, 1)
    for _ in range(6):
        complain(times=1)
    assert wait_until(skill.ended_by) == "never_worked"


def test_the_comparison_is_never_green_over_a_failing_candidate(trial, downstream):
    skill = trial("POST")
    skill.roll_out(50, guard=False)
    users = skill.users(50, 20) + skill.users(50, 20, candidate=False)
    skill.call(users)
    assert skill.compared()["verdict"] == "no_difference"
    for path in ("/old", "/new"):
        downstream.on(path, {}, status=404)
    skill.call(users[::3])
    assert skill.compared()["verdict"] == "failing"


def test_the_figures_count_every_call_and_each_rescue(server, trial, downstream, wait_until, monkeypatch):
    skill = trial()
    downstream.on("/new", {}, status=404)
    skill.roll_out(100, guard=False)
    skill.call(["ann", "bob"])
    wait_until(lambda: Pair.objects.filter(skill=skill.name).count() == 2)
    more = """
        INSERT INTO agents_app_call (id, at, finished_at, agent, skill, version, arm, status)
        SELECT gen_random_uuid(), now(), now(), 'bulk', %s, 2, 'candidate', 'ok' FROM generate_series(1, 5100)
        RETURNING 1
    """
    server.sql(more, [skill.name])

    monkeypatch.setattr(sides, "CALLS_TO_COUNT_AFRESH", 10)
    found = skill.compared()
    assert (found["candidate"]["calls"], found["candidate"]["rescued"], found["live"]["calls"]) == (5102, 2, 0)
    assert (found["candidate"]["failures"]["value"], found["until"]) == (2 / 5102, None)
    assert skill.compared()["until"] is not None  # With this many calls, the figures are kept, and say so.

    pruning.remove(Call.objects.filter(skill=skill.name))
    assert not Pair.objects.filter(skill=skill.name).exists()


def test_the_default_ramp_reaches_its_end_with_twelve_users(trial):
    skill = trial()
    users = skill.users(5, 12, candidate=False)
    skill.roll_out(5, ramp={"minutes": 0})
    skill.call(users)
    assert skill.watch() == 5  # More users may yet come.
    skill.call(users * 2)
    assert skill.watch() == 25
    for percent in (50, 100):
        skill.call(users * 3)
        assert skill.watch() == percent


def test_a_ramp_keeps_a_number_of_subjects_that_was_asked_for(trial):
    skill = trial()
    skill.roll_out(50, ramp={"minutes": 0, "subjects": 2})
    skill.call(skill.users(50, 1) * 22)
    assert skill.watch() == 50


def test_a_new_skills_ramp_passes_a_step_that_reaches_nobody(api, agent, make_skill):
    skill = Trial(api, agent, make_skill(publish=False))
    skill.roll_out(5, version=1, ramp={})
    assert skill.watch() == 5
    Rollout.objects.filter(id=skill.rollout.id).update(percent_since=timezone.now() - timedelta(hours=25))
    assert skill.watch() == 25
