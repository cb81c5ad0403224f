"""Confidence intervals for rates and quantiles, and a significance test for paired results."""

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
    """McNemar's exact test, for two versions that were tried on the same cases.

    It gives the chance of a split this uneven if each case that changed was as likely to be gained as lost.
    """
    changed = gained + lost
    tail, ways = 0, 1
    for count in range(min(gained, lost) + 1):
        tail += ways
        ways = ways * (changed - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << changed))


def rate(by_subject: Sequence[tuple[int, int]]) -> Estimate | None:
    """The share of calls that had some outcome, with Wilson's interval. Each subject gives (hits, calls).

    One subject's calls tend to turn out alike, so they say less than as many independent calls would. The interval is
    therefore wider when the hits come from only a few subjects.
    """
    calls = sum(made for _, made in by_subject)
    if not calls:
        return None
    share = sum(hits for hits, _ in by_subject) / calls
    # A jackknife estimate of the variance: how far the share moves when each subject in turn is left out.
    variance = sum(((hits - share * made) / (calls - made)) ** 2 for hits, made in by_subject if made < calls)
    # The number of independent calls that would give this variance.
    size = min(calls, share * (1 - share) / variance) if variance > 1e-18 else calls
    middle = share + Z**2 / (2 * size)
    margin = Z * math.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2))
    scale = 1 + Z**2 / size
    return Estimate(
        share, max(0.0, min(share, (middle - margin) / scale)), min(1.0, max(share, (middle + margin) / scale))
    )


def quantile(ordered: Sequence[float], level: float) -> Estimate | None:
    """A quantile of sorted values, such as the median for `level=0.5`. The interval's ends are two of the values."""
    if not ordered:
        return None
    middle = level * len(ordered)
    margin = Z * math.sqrt(middle * (1 - level))
    ranks = (math.ceil(middle), math.floor(middle - margin), math.ceil(middle + margin) + 1)
    return Estimate(*(ordered[min(max(rank, 1), len(ordered)) - 1] for rank in ranks))
