"""How sure a measured difference is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Z = 1.96  # for 95% intervals


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def paired_p_value(gained: int, lost: int) -> float:
    """McNemar's exact test: the chance of a split this uneven if each flip were a coin toss."""
    flips = gained + lost
    tail, ways = 0, 1
    for count in range(min(gained, lost) + 1):
        tail += ways
        ways = ways * (flips - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << flips))


def rate(by_subject: Sequence[tuple[int, int]]) -> Estimate | None:
    """The share of calls that are hits, from each subject's (hits, calls), with Wilson's interval.

    One subject's calls are alike, so the interval widens as the hits gather in few subjects.
    """
    calls = sum(made for _, made in by_subject)
    if not calls:
        return None
    share = sum(hits for hits, _ in by_subject) / calls
    # The jackknife: how far the share moves when each subject in turn is left out.
    variance = sum(((hits - share * made) / (calls - made)) ** 2 for hits, made in by_subject if made < calls)
    size = min(calls, share * (1 - share) / variance) if variance > 1e-18 else calls
    middle = share + Z**2 / (2 * size)
    reach = Z * math.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2))
    scale = 1 + Z**2 / size
    return Estimate(
        share, max(0.0, min(share, (middle - reach) / scale)), min(1.0, max(share, (middle + reach) / scale))
    )


def quantile(ordered: Sequence[float], level: float) -> Estimate | None:
    """A quantile of sorted values, between the two values that enclose the true one."""
    if not ordered:
        return None
    middle = level * len(ordered)
    reach = Z * math.sqrt(middle * (1 - level))
    ranks = (math.ceil(middle), math.floor(middle - reach), math.ceil(middle + reach) + 1)
    return Estimate(*(ordered[min(max(rank, 1), len(ordered)) - 1] for rank in ranks))
