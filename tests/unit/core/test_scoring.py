import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.evaluations.scoring import Answer, AnswerPair, arguments_match, summarize
from skills_app.core.statistics.intervals import paired_p_value, quantile, rate


def pair(expected, baseline, candidate):
    return AnswerPair(expected, Answer(baseline), Answer(candidate))


KEPT, GAINED, LOST = pair("a", "a", "a"), pair("a", "", "a"), pair("a", "a", "")
ERRORED = AnswerPair("a", Answer("a"), Answer(error="HTTP 500"))


@pytest.mark.parametrize(
    ("gained", "lost", "expected"), [(0, 0, 1), (3, 3, 1), (5, 0, 1 / 16), (0, 6, 1 / 32), (9, 1, 22 / 1024)]
)
def test_the_paired_test_is_the_exact_binomial(gained, lost, expected):
    assert paired_p_value(gained, lost) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("pairs", "verdict"),
    [
        ([KEPT], "passed"),
        ([GAINED, GAINED, LOST], "passed"),
        ([KEPT, LOST], "regressed"),
        ([GAINED] * 9 + [pair("b", "b", "a")], "regressed"),
        ([KEPT, pair("", "", "a")], "regressed"),
        ([KEPT, pair("b", "a", "a")], "passed"),
        ([KEPT] * 10 + [ERRORED], "passed"),
        ([KEPT, ERRORED], "inconclusive"),
        ([pair("b", "b", "b")], "inconclusive"),
        ([pair("a", "", "")], "inconclusive"),
        ([], "inconclusive"),
    ],
)
def test_verdicts(pairs, verdict):
    assert summarize("a", pairs, is_new=False)["verdict"] == verdict


def test_an_error_counts_against_neither_version():
    summary = summarize("a", [KEPT, ERRORED], is_new=False)
    assert (summary["lost"], summary["errors"], summary["candidate"]["choice_accuracy"]) == (0, 1, 1)


def test_wrong_arguments_lose_a_case():
    flipped = AnswerPair("a", Answer("a", arguments_right=True), Answer("a", arguments_right=False))
    summary = summarize("a", [flipped], is_new=False)
    assert (summary["lost"], summary["candidate"]["choice_accuracy"]) == (1, 1)
    assert summary["candidate"]["argument_accuracy"] == 0


def test_arguments_match_on_what_is_expected():
    assert arguments_match({"n": 1, "to": {"city": "深圳"}}, {"n": 1.0, "to": {"city": "深圳", "zip": 1}, "x": 2})
    assert not arguments_match({"n": 1}, {"n": True})
    assert not arguments_match({"ids": [1]}, {"ids": [1, 2]})
    assert not arguments_match({"n": 1}, None)


def test_independent_calls_get_wilsons_interval_and_one_users_failures_a_wider_one():
    spread = rate([(1, 1)] * 10 + [(0, 1)] * 90)
    assert (spread.low, spread.high) == pytest.approx((0.0552, 0.1744), abs=1e-3)
    gathered = rate([(10, 10)] + [(0, 1)] * 90)
    assert gathered.value == spread.value
    assert gathered.low < 0.03 and gathered.high > 0.35


@settings(derandomize=True)
@given(st.lists(st.integers(0, 1000), min_size=1), st.sampled_from([0.5, 0.95]))
def test_a_quantile_lies_within_its_interval(values, level):
    found = quantile(sorted(values), level)
    assert found.low <= found.value <= found.high
    assert sum(value <= found.value for value in values) >= level * len(values)
