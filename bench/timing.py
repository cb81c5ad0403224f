"""Times requests that are sent one after another."""

import statistics
import time


def median_ms(work, times, warm_up=3):
    """The first `warm_up` runs are not timed, since they may start processes and load packages."""
    for _ in range(warm_up):
        work()
    spans = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        spans.append(time.perf_counter() - began)
    return statistics.median(spans) * 1000
