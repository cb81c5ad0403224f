import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.guard import HARMFUL, HARMLESS, run
from skills_app.core.guard.harm import REMEMBERED_SUBJECTS, Guard


def first_alarm(guard, calls):
    return next(((number, alarm) for number, call in enumerate(calls, 1) if (alarm := guard.observe(*call))), None)


def healthy(count=1000):
    return [(user, "candidate" if user % 10 == 0 else "live", False, False) for user in range(count)]


def test_a_few_different_users_failing_on_the_candidate_raise_the_alarm():
    guard = Guard(10)
    assert first_alarm(guard, healthy()) is None
    number, alarm = first_alarm(guard, [(user, "candidate", True, False) for user in range(5000, 5010)])
    assert (number, alarm.test, alarm.figures["candidate_failures"]) == (3, "comparison", 3)


@pytest.mark.parametrize("percent", [10, 100])
def test_one_user_failing_a_thousand_times_does_not(percent):
    assert first_alarm(Guard(percent), healthy() + [(10, "candidate", True, True)] * 1000) is None


def test_pinned_callers_are_not_compared_but_meet_the_ceiling():
    invalid = [(user, "pinned", True, False) for user in range(500)]
    assert first_alarm(Guard(10), healthy() + invalid) is None
    number, alarm = first_alarm(Guard(0), [(1, "pinned", True, True)] * 50)
    assert (number, alarm.test) == (10, "ceiling")


def test_the_ceiling_ignores_errors_that_are_the_callers_own():
    assert first_alarm(Guard(100), [(user, "candidate", True, False) for user in range(500)]) is None


def test_an_outage_is_not_held_against_one_of_two_agents_even_afterwards():
    outage = [(1, "candidate", True, True), (2, "live", True, True)] * 305
    after = [(1, "candidate", False, False), (2, "live", False, False)] * 300 + [(1, "candidate", True, True)]
    assert first_alarm(Guard(50), outage + after) is None


def test_the_state_is_bounded():
    guard = Guard(10)
    for user in range(3 * REMEMBERED_SUBJECTS):
        guard.observe(user, "live", True, True)
    assert len(guard.data()["failed"]) == REMEMBERED_SUBJECTS


CALLS = st.tuples(st.integers(0, 30), st.sampled_from(["live", "candidate", "pinned"]), st.booleans(), st.booleans())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(CALLS, min_size=100, max_size=250), st.sampled_from([0, 10, 50, 100]))
def test_saving_between_calls_changes_nothing(calls, percent):
    kept, saved = Guard(percent), Guard(percent)
    for call in calls:
        saved = Guard.from_data(json.loads(json.dumps(saved.data())))
        assert saved.observe(*call) == kept.observe(*call)
    assert saved.evidence == kept.evidence


@pytest.mark.parametrize("scenario", HARMLESS, ids=lambda scenario: scenario.name)
def test_harmless_traffic_seldom_raises_the_alarm(scenario):
    assert [run(scenario, seed) for seed in range(4)].count(None) <= 1


@pytest.mark.parametrize("scenario", HARMFUL, ids=lambda scenario: scenario.name)
def test_harm_is_caught(scenario):
    assert min(run(scenario, seed) or 1000 for seed in range(3)) < 300
