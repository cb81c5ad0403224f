import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.guard import TUNED_ON, outcomes
from skills_app.core.guard.evidence import REMEMBERED_SUBJECTS
from skills_app.core.guard.harm import Guard
from skills_app.core.guard.vocabulary import Harm

OK, FAULT, DENIED = Harm.NONE, Harm.FAULT, Harm.DENIED


def first_alarm(guard, calls):
    """Which call raised the alarm, and by which test. The arm "neighbour" is another skill on the connection."""
    for number, (subject, arm, *rest) in enumerate(calls, 1):
        guard.add_neighbour(subject, *rest) if arm == "neighbour" else guard.add_call(subject, arm, *rest)
        if alarm := guard.alarm():
            return number, alarm.test
    return None


def healthy(percent=10, count=1000):
    guard = Guard(percent)
    calls = [(user, "candidate" if user % 100 < percent else "live", OK) for user in range(count)]
    assert first_alarm(guard, calls) is None
    return guard


def test_a_few_different_users_failing_on_the_candidate_raise_the_alarm():
    assert first_alarm(healthy(), [(user, "candidate", DENIED) for user in range(5000, 5010)]) == (3, "comparison")


@pytest.mark.parametrize("percent", [10, 100])
def test_one_user_failing_a_thousand_times_does_not(percent):
    assert first_alarm(healthy(percent), [(1, "candidate", FAULT)] * 1000) is None


@pytest.mark.parametrize("arm", ["candidate", "pinned"])
@pytest.mark.parametrize("harm", [FAULT, DENIED, Harm.REFUSED, Harm.ASKED, Harm.DECLINED])
def test_a_candidate_that_never_worked_is_ended_with_one_subject(arm, harm):
    assert first_alarm(Guard(100, [(1, OK)]), [(1, arm, harm)] * 20) == (7, "never_worked")


@pytest.mark.parametrize(
    ("history", "beside"),
    [
        ([(1, FAULT), (2, OK)], []),  # This user was failing already.
        ([(2, FAULT), (3, FAULT), (4, FAULT)], []),  # So was the live version.
        ([(1, OK)], [(2, "live", FAULT)]),
        ([(1, OK)], [(2, "neighbour", FAULT)]),
    ],
)
def test_it_is_not_blamed_for_what_fails_without_it_too(history, beside):
    assert first_alarm(Guard(90, history), [(1, "candidate", FAULT), *beside] * 200) is None


def test_an_outage_that_is_over_excuses_nobody():
    guard = Guard(90, [(user, FAULT) for user in range(12)])
    assert first_alarm(guard, [(1, "candidate", FAULT), (2, "live", OK)] * 20) == (13, "never_worked")


def test_the_loop_guard_does_not_hide_failures_and_does_not_invent_them():
    loops = [(1, "candidate", Harm.LOOPING)] * 50
    assert first_alarm(Guard(100), [(1, "candidate", DENIED)] * 3 + loops) == (7, "never_worked")
    assert first_alarm(Guard(100), [(1, "candidate", Harm.REFUSED, True)] * 3 + loops) is None


def test_quick_failures_are_not_judged_while_most_calls_still_wait():
    guard = Guard(100)
    for user in range(12):
        guard.add_call(user, "candidate", FAULT)
    assert guard.alarm(unfinished=100) is None
    assert guard.alarm(unfinished=0).test == "never_worked"


def test_an_action_that_worked_is_ended_only_if_something_else_goes_on_working():
    failure = (1, "candidate", FAULT)
    for beside, ended in (([], False), ([(2, "neighbour", FAULT)], False), ([(2, "neighbour", OK)], True)):
        alarm = first_alarm(Guard(100), [(1, "candidate", OK)] * 5 + [failure, *beside] * 100)
        assert alarm == ((24, "ceiling") if ended else None)


def test_an_outage_is_not_held_against_one_of_two_agents_even_afterwards():
    outage = [(1, "candidate", FAULT), (2, "live", FAULT)] * 305
    after = [(1, "candidate", OK), (2, "live", OK)] * 300 + [(1, "candidate", FAULT)]
    assert first_alarm(Guard(50), [(2, "live", FAULT), *outage, *after]) is None


def test_lost_pairs_end_a_query_that_used_to_work():
    guard = healthy(100)
    for _ in range(6):
        assert guard.alarm() is None
        guard.add_run_pair(live_ok=True, candidate_ok=False)
    assert guard.alarm().test == "pairs"


def test_a_stricter_precheck_may_refuse_a_few_calls_for_ever():
    guard = healthy(100)
    for user in range(300):
        guard.add_refusal_pair(user, live_ok=True)
        assert first_alarm(guard, [(user + other, "candidate", OK) for other in range(9)]) is None


def test_the_state_is_bounded_and_stays_json():
    guard = Guard(10)
    for user in range(3 * REMEMBERED_SUBJECTS):
        guard.add_call(user, "candidate", FAULT)
    assert len(json.dumps(guard.data(), allow_nan=False)) < 100_000


def test_the_state_of_version_0_2_0_still_loads():
    stored = {
        "percent": 10,
        "winnings": [3.1, 9.6, 16.3, 23.8],
        "failures": [2, 2, 0.2],
        "shares": "0000000001" * 5,
        "failed": [[7, 1], [8, 2]],
        "ceiling": [[1, 5, "live", False], [2, 6, "candidate", False], [3, 7, "candidate", True]],
    }
    guard = Guard.from_data(stored)
    assert guard.evidence.value == pytest.approx(13, abs=0.5)
    assert first_alarm(guard, [(7, "candidate", FAULT), (9, "candidate", FAULT)]) == (2, "comparison")


ARMS = st.sampled_from(["live", "candidate", "pinned"])
STEPS = st.one_of(
    st.tuples(st.just("add_call"), st.integers(0, 30), ARMS, st.sampled_from([OK, FAULT, *Harm]), st.booleans()),
    st.tuples(st.just("add_run_pair"), st.booleans(), st.booleans()),
    st.tuples(st.just("add_refusal_pair"), st.integers(0, 30), st.booleans()),
    st.tuples(st.just("add_neighbour"), st.integers(0, 30), st.sampled_from(Harm)),
)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.lists(STEPS, min_size=100, max_size=200), st.sampled_from([0, 10, 50, 100]))
def test_saving_between_calls_changes_nothing(steps, percent):
    kept, saved = (Guard(percent, [(1, FAULT), (2, OK)]) for _ in range(2))
    for method, *arguments in steps:
        saved = Guard.from_data(json.loads(json.dumps(saved.data())))
        for guard in (kept, saved):
            getattr(guard, method)(*arguments)
        assert saved.alarm() == kept.alarm()
    assert saved.data() == kept.data()


def test_harmless_traffic_seldom_raises_the_alarm():
    rows = [row for row in TUNED_ON if not row.scenarios[0].harm]
    short = [replace(row, scenarios=[replace(each, calls=1300) for each in row.scenarios[::5]]) for row in rows]
    results = [result for row in short for result in outcomes(row, 1, "test")]
    assert results.count(None) <= 0.05 * len(results)


@pytest.mark.parametrize("row", [row for row in TUNED_ON if row.within], ids=lambda row: row.name)
def test_a_candidate_that_fails_every_call_is_ended_within_ten(row):
    assert max(outcomes(row, 1, "test")) <= 10
