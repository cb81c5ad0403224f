"""Times requests that are sent one after another."""

import statistics
import time


def median_ms(work, times, warm_up=3):
    """The first `warm_up` runs are not timed, since they may start processes and load packages."""
    for _ in range(warm_up):
        work()
    return median_ms_over(lambda _: work(), range(times))


def once_ms(work):
    return median_ms(work, times=1, warm_up=0)


def median_ms_over(work, items):
    """For work that cannot be repeated, such as approving a request: it is done once for each item."""
    spans = []
    for item in items:
        began = time.perf_counter()
        work(item)
        spans.append(time.perf_counter() - began)
    return statistics.median(spans) * 1000
