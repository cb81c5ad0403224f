"""Every way of giving callers a version passes the one gate, and none buries a version that waits."""

import pytest

from skills_app.core.calls.bucketing import bucket
from tests.harness.clients import expect


class Releases:
    def __init__(self, api, name):
        self.api, self.name, self.path = api, name, f"/skills/{name}"

    def add(self, **changes):
        return expect(self.api.post(f"{self.path}/versions", json=changes), 201)["version"]

    def publish(self, number, status=200, **more):
        return expect(self.api.post(f"{self.path}/publish", json={"version": number} | more), status)

    def roll_back(self, number, status=200, **more):
        return expect(self.api.post(f"{self.path}/rollback", json={"version": number} | more), status)

    def roll_out(self, number, percent, status=200, **more):
        return expect(self.api.put(f"{self.path}/rollout", json={"version": number, "percent": percent} | more), status)

    def move(self, group, status=204):
        response = self.api.post("/bulk/group", json={"skills": [self.name], "group": group})
        assert response.status_code == status
        return response

    def close_gate(self):
        expect(self.api.patch(self.path, json={"require_evaluation": True}))

    def get(self, below=""):
        return expect(self.api.get(self.path + below))

    def actions(self):
        return [record["action"] for record in expect(self.api.get("/audit", params={"skill": self.name}))["results"]]


@pytest.fixture
def skill(api, make_skill, end_rollout_afterwards):
    """v1 was live, v2 was passed over, v3 was rolled out to everyone and stopped, and v4 is live."""
    skill = Releases(api, make_skill(description="First."))
    for description in ("Second.", "Third.", "Fourth."):
        skill.add(description=description)
    skill.roll_out(3, 100)
    skill.publish(4)
    end_rollout_afterwards(skill.name)
    return skill


@pytest.mark.parametrize("only", [None, "description"])
def test_only_a_version_that_was_live_is_a_rollback(skill, only):
    skill.close_gate()
    before = skill.get()
    for number in (2, 3):
        assert skill.roll_back(number, 409, only=only)["error"]["code"] == "EVALUATION_REQUIRED"
    assert skill.get() == before
    assert skill.roll_back(1, only=only)["definition"]["description"] == "First."
    assert skill.actions()[0] == "skill.rollback"


@pytest.mark.parametrize("only", [None, "description"])
def test_any_other_is_recorded_as_a_publish_and_can_be_overridden(skill, only):
    skill.close_gate()
    assert skill.roll_back(2, only=only, override="Urgent")["definition"]["description"] == "Second."
    assert skill.actions()[:2] == ["skill.publish", "gate.override"]


def test_a_version_that_was_rolled_back_returns_through_the_gate(skill):
    skill.close_gate()
    skill.roll_back(1)
    skill.publish(4, 409)
    skill.roll_out(4, 5, 409)


def test_a_group_move_and_a_restore_release_nothing_past_the_gate(api, agent, skill):
    skill.roll_out(skill.add(description="Fifth."), 100)
    skill.close_gate()
    expect(api.delete(skill.path))
    expect(api.patch(skill.path, json={"archived": False}))
    assert agent.call(skill.name)["version"] == 4
    assert "Make it in the editor" in skill.move("billing", 409).json()["error"]["action"]
    assert len(skill.get("/versions")["results"]) == 5


def test_which_versions_may_be_run_by_their_number(server, skill, make_skill):
    skill.roll_out(skill.add(description="Fifth."), 5)
    skill.add(description="Sixth.")
    skill.close_gate()
    ungated = Releases(skill.api, make_skill())
    ungated.add(description="Second.")
    barred = server.python(
        "from agents_app.releases.gate import blocks_running\n"
        f"print([n for n in range(1, 8) if blocks_running({skill.name!r}, n)], blocks_running({ungated.name!r}, 2))"
    )
    assert barred == "[2, 3, 6] False"


def test_the_ramp_holds_at_a_gate_that_closes_on_the_way(api, agent, make_skill, downstream, wait_until):
    downstream.on("/run", {})
    gated, free = (Releases(api, make_skill(executor=downstream.executor("/run"))) for _ in range(2))
    ramp = {"steps": [50, 100], "minutes": 0, "subjects": 1}
    for skill in (gated, free):
        skill.roll_out(skill.add(description="Second."), 50, ramp=ramp)
    gated.close_gate()
    for skill in (gated, free):
        agent.call(skill.name, {}, user=next(f"u{n}" for n in range(1000) if bucket(skill.name, f"u{n}") <= 50))
        wait_until(lambda skill=skill: (skill.get("/rollout/comparison")["ramp"] or {"subjects": 1})["subjects"])
    wait_until(lambda: free.get()["rollout"]["percent"] == 100)
    assert (gated.get()["rollout"]["percent"], gated.get("/rollout/comparison")["ramp"]["gated"]) == (50, True)

    gated.roll_out(2, 50, ramp=ramp, override="Agreed")
    wait_until(lambda: gated.get()["rollout"]["percent"] == 100)


def test_routing_alone_opens_the_gate_only_while_no_model_is_connected(server, skill, add_case, evaluate, model):
    add_case("Any stock left?", skill.name)
    number = skill.add(description="Use when asked if any stock is left.")
    skill.close_gate()
    assert evaluate(skill.name, connection="")["verdict"] == "passed"
    assert "routing alone does not open the gate" in skill.publish(number, 409)["error"]["action"]
    without_models = server.python(f"""
from django.db import transaction
from agents_app.releases.gate import blocks_running
from skills_app.models import Connection
with transaction.atomic():
    Connection.objects.filter(kind="openai").update(kind="http")
    print(blocks_running({skill.name!r}, {number}))
    transaction.set_rollback(True)
""")
    assert without_models == "False"


def test_a_rollout_that_replaces_another_records_its_end(api, skill):
    skill.roll_out(2, 5, users=["qa-1"])
    skill.roll_out(3, 10)
    started, ended = expect(api.get("/audit", params={"skill": skill.name}))["results"][:2]
    assert (started["action"], started["after"]["version"]) == ("rollout.set", 3)
    assert (ended["action"], ended["before"]["version"], ended["before"]["users"]) == ("rollout.end", 2, ["qa-1"])


def test_drafts_follow_a_group_move_and_a_description_rollback(skill):
    skill.add(timeout_s=7, note="Slower")
    skill.add(description="My own words.", group="mine")

    def newest(count):
        listed = sorted(version["version"] for version in skill.get("/versions")["results"])[-count:]
        definitions = (skill.get(f"/versions/{number}")["definition"] for number in listed)
        return [(each["description"], each["group"], each["timeout_s"] == 7) for each in definitions]

    skill.move("billing")
    assert skill.get()["live_version"] == 7
    assert newest(3) == [("Fourth.", "billing", False), ("Fourth.", "billing", True), ("My own words.", "mine", False)]
    assert skill.roll_back(1, only="description")["live_version"] == 10
    assert newest(3) == [("First.", "billing", False), ("First.", "billing", True), ("My own words.", "mine", False)]
    assert skill.get("/versions/11")["note"] == "Slower"


def test_an_older_store_learns_its_releases_from_the_audit_log(server, skill):
    skill.roll_out(2, 5)
    skill.roll_out(2, 10)
    skill.publish(4)
    skill.roll_back(1, only="description")
    marks = server.python(f"""
from importlib import import_module
from django.apps import apps
from django.db import transaction
from skills_app.models import Version
own = Version.objects.filter(skill__name={skill.name!r}).order_by("number")
def show():
    print([v.number for v in own.all() if v.retired_at], [v.number for v in own.all() if v.tried_at])
show()
with transaction.atomic():
    own.update(retired_at=None, tried_at=None)
    import_module("skills_app.migrations.0005_existing_rows").read_the_audit_log(apps, None)
    show()
    transaction.set_rollback(True)
""")
    assert marks.splitlines() == ["[1, 4] [2, 3]"] * 2
