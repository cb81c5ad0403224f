"""Latency histograms. Unlike percentiles, they can be added up across hours and versions."""

from collections.abc import Sequence

# Bucket n counts the durations from EDGES_MS[n] up to the next edge; the last takes all longer ones.
# Stored histograms depend on these values.
EDGES_MS = (
    *(0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 85, 110, 150, 200, 270, 360, 480, 640, 850),
    *(1100, 1500, 2000, 2700, 3600, 4800, 6400, 8500, 12_000, 20_000, 35_000, 60_000, 120_000, 600_000),
)


def percentile(histogram: Sequence[int], share: float) -> float | None:
    """The duration that this share of the calls stayed under, assuming that a bucket's calls are evenly spread."""
    rank = share * sum(histogram)
    for bucket, count in enumerate(histogram):
        if count and rank <= count:
            low, high = EDGES_MS[bucket], EDGES_MS[min(bucket + 1, len(EDGES_MS) - 1)]
            return low + (high - low) * rank / count
        rank -= count
    return None
