"""Who was offered each version and who called it. No job runs here, so a test says when the guard reads."""

import itertools
from datetime import timedelta

import pytest
from django.utils import timezone

from agents_app.call_log.retention import pruning
from agents_app.models import Audience, Rollout
from agents_app.picks import notes as noting
from agents_app.picks.notes import notes
from agents_app.picks.storing import SAMPLE_SIZE
from agents_app.releases import guard, picking
from agents_app.snapshot.refresh import snapshots
from skills_app.core.calls.bucketing import bucket
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.statistics.picks import DIGESTS
from skills_app.models import Version
from skills_app.models.notifications import Delivery
from tests.harness.clients import expect


class Skill:
    def __init__(self, server, agent, name):
        self.server, self.api, self.agent, self.name = server, server.api, agent, name
        self._users = (f"user-{number}" for number in itertools.count())

    def roll_out(self, percent, **plan):
        expect(self.api.put(f"/skills/{self.name}/rollout", json={"version": 2, "percent": percent} | plan))
        self.server.portal.call(snapshots.fresh)

    def users(self, count, low, high):
        """New users whose buckets are in this range."""
        return list(itertools.islice((user for user in self._users if low <= bucket(self.name, user) <= high), count))

    def visit(self, users, calling=0):
        for user in users:
            self.agent.versions(user=user)
        for user in users[:calling]:
            self.agent.call(self.name, user=user)

    def store(self):
        self.server.portal.call(notes.store)

    def picks(self):
        self.store()
        picks = expect(self.api.get(f"/skills/{self.name}/statistics"))["picks"]
        return {each["version"]: (each["offered"], each["called"]) for each in picks}

    def compared(self):
        self.store()
        picking.watch_picking()
        guard.watch(Rollout.objects.get(skill__name=self.name), timezone.now())
        return expect(self.api.get(f"/skills/{self.name}/rollout/comparison"))


@pytest.fixture
def skill(server, agent, make_skill, new_version, downstream):
    downstream.on("/weather", {})
    name = make_skill(description="Look up the weather in a city.", executor=downstream.executor("/weather", "GET"))
    new_version(name, description="Does things.")
    server.portal.call(snapshots.fresh)
    return Skill(server, agent, name)


def test_the_playground_is_not_counted(api, agent, skill, model):
    expect(api.patch(f"/agents/{agent.name}", json={"connection": model.connection, "model": "m"}))
    skill.visit(["ann"])
    model.script(model.calls((skill.name, {})), "Done.")
    for user in ("ann", "bob"):
        chat = {"agent": agent.name, "user": user, "messages": [{"role": "user", "content": "Hi"}]}
        expect(api.post("/playground/chat", json=chat))
        model.script("Hello.")
    assert skill.picks() == {1: (1, 0)}


def test_a_candidate_that_nobody_calls_holds_the_ramp_and_is_announced_once(api, skill, downstream):
    hook = {"name": skill.name, "url": downstream.url, "events": ["rollout.picked_less"]}
    expect(api.post("/webhooks", json=hook), 201)
    skill.roll_out(50, ramp={"steps": [50, 100], "minutes": 0, "subjects": 1})
    on_candidate = skill.users(12, 1, 50)
    skill.visit(skill.users(12, 51, 100), calling=12)
    skill.visit(on_candidate)

    compared = skill.compared()
    assert (compared["verdict"], compared["ramp"]["picked_less"]) == ("picked_less", True)
    assert [compared["picks"][side]["share"]["value"] for side in ("live", "candidate")] == [1, 0]
    assert skill.picks() == {2: (12, 0), 1: (12, 12)}

    skill.visit(on_candidate, calling=1)  # Enough for the ramp's step, were it not held.
    assert skill.compared()["ramp"]["next_percent"] == 100
    sent = Delivery.objects.filter(webhook__name=skill.name).values_list("data", flat=True)
    assert list(sent) == [{"skill": skill.name, "version": 2, "percent": 50}]

    skill.visit(on_candidate, calling=12)
    assert skill.compared()["ramp"] is None  # They have caught up, and it has taken its last step.
    assert api.delete(f"/webhooks/{skill.name}").status_code == 204


def test_a_change_of_percentage_does_not_fool_the_test(skill):
    skill.roll_out(5)
    skill.visit(skill.users(30, 6, 100), calling=30)  # A busy time, and then a quiet one.
    skill.roll_out(90)
    skill.visit(skill.users(30, 1, 90), calling=3)
    skill.visit(skill.users(3, 91, 100))
    compared = skill.compared()
    assert compared["picks"]["live"]["share"]["low"] > compared["picks"]["candidate"]["share"]["high"]
    assert compared["verdict"] == "not_enough_data"


def test_pins_do_not_fool_the_test(skill):
    skill.roll_out(50)
    testers = skill.users(12, 1, 50)
    skill.visit(testers)
    skill.roll_out(50, users=[*testers, "idle"])
    skill.visit([*testers, "idle"], calling=12)
    skill.visit(skill.users(12, 51, 100), calling=12)
    compared = skill.compared()
    assert (compared["picks"]["pinned"]["offered"], compared["picks"]["pinned"]["called"]) == (13, 12)
    assert compared["verdict"] == "not_enough_data"


def test_two_workers_estimate_a_large_crowd_in_bounded_space(server, agent, skill):
    skill.roll_out(20)
    snapshot, workers = snapshots.current, [noting.Notes(), noting.Notes()]
    for worker, first in zip(workers, (0, 10_000), strict=True):
        for number in range(first, first + 30_000):
            worker.note(snapshot, caller := Caller(agent.name, f"user-{number}"), "all")
            if number % 4 == 0:
                worker.note(snapshot, caller, snapshot.resolve(caller, skill.name).tool)
            if number % 2500 == 2499:
                server.portal.call(worker.store)
    compared = skill.compared()
    # The store's key is random. These margins are six standard deviations or more.
    for side, offered in (("live", 32_000), ("candidate", 8000)):
        assert compared["picks"][side]["estimated"]
        assert compared["picks"][side]["offered"] == pytest.approx(offered, rel=0.2)
        assert compared["picks"][side]["share"]["value"] == pytest.approx(0.25, abs=0.09)
    assert max(len(digests) for digests in Audience.objects.values_list("digests", flat=True)) == SAMPLE_SIZE


def test_a_versions_audiences_are_joined_below_their_lowest_ceiling(api, skill):
    first, second = Version.objects.filter(skill__name=skill.name).order_by("number").values_list("id", flat=True)
    half = DIGESTS // 2
    for number, (versions, called, digests, ceiling) in enumerate(
        [
            ([first, -1], False, [1, 2, half], DIGESTS),
            ([-2, first], False, [2, 3], DIGESTS),
            ([first], False, [], half),
            ([first], True, [3, 4], DIGESTS),
            ([second, -1], False, [1, half], DIGESTS),
            ([-1], False, [5], 6),
        ]
    ):
        fields = {"versions": versions, "called": called, "digests": digests, "ceiling": ceiling}
        Audience.objects.create(key=f"{skill.name} {number}", updated_at=timezone.now(), **fields)
    assert skill.picks() == {2: (2, 0), 1: (6, 2)}


def test_erasure_and_retention_remove_subjects(api, skill, unique):
    gone = unique("ann")
    skill.visit([gone, "bob"], calling=2)
    assert skill.picks() == {1: (2, 2)}
    expect(api.post("/erasures", json={"user": gone}))
    assert skill.picks() == {1: (1, 1)}
    Audience.objects.update(updated_at=timezone.now() - timedelta(days=pruning.days() + 1))
    pruning.prune()
    assert skill.picks() == {}
