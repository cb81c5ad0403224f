"""One request after another."""

import statistics
import time


def median_ms(work, times, warm_up=3):
    """The untimed runs start the processes and load the packages."""
    for _ in range(warm_up):
        work()
    spans = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        spans.append(time.perf_counter() - began)
    return statistics.median(spans) * 1000
