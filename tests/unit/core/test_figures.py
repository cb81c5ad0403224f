import pytest

from skills_app.core.statistics.figures import Figures


def test_asking_and_declining_do_not_lower_the_success_rate():
    figures = Figures(ok=6, rejected=1, failed=1, needs_input=1, declined=1)
    assert (figures.calls, figures.success_rate, figures.rejection_rate) == (10, 0.75, 0.1)
    assert Figures(needs_input=5).success_rate is None


def test_totals_add_counts_and_histograms():
    total = Figures.total([Figures(ok=1, latency=[1, 0]), Figures(), Figures(ok=2, failed=1, latency=[1, 2])])
    assert total == Figures(ok=3, failed=1, latency=[2, 2])


@pytest.mark.parametrize(
    ("counts", "state"),
    [
        ({}, "healthy"),
        ({"failed": 2}, "healthy"),
        ({"ok": 90, "rejected": 10}, "healthy"),
        ({"ok": 70, "rejected": 30}, "degraded"),
        ({"ok": 94, "failed": 6}, "degraded"),
        ({"ok": 80, "failed": 10, "unknown": 10}, "failing"),
        ({"ok": 3, "rejected": 3}, "failing"),
    ],
)
def test_state(counts, state):
    assert Figures(**counts).state == state
