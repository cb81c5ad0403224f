import math
from bisect import bisect_right

from hypothesis import given, settings
from hypothesis import strategies as st

from skills_app.core.statistics.latency import EDGES_MS, percentile


def histogram(durations):
    counts = [0] * len(EDGES_MS)
    for duration in durations:
        counts[bisect_right(EDGES_MS, duration) - 1] += 1
    return counts


def test_no_calls_have_no_percentile():
    assert percentile([], 0.5) is None
    assert percentile(histogram([]), 0.95) is None


def test_a_slow_tail_shows_in_p95_only():
    counts = histogram([10] * 90 + [3000] * 10)
    assert 8 <= percentile(counts, 0.5) <= 11
    assert 2700 <= percentile(counts, 0.95) <= 3600


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 599_999), min_size=1), st.sampled_from([0.5, 0.95]))
def test_the_estimate_lies_in_the_bucket_of_the_true_percentile(durations, share):
    true = sorted(durations)[math.ceil(share * len(durations)) - 1]
    bucket = bisect_right(EDGES_MS, true) - 1
    assert EDGES_MS[bucket] <= percentile(histogram(durations), share) <= EDGES_MS[bucket + 1]
