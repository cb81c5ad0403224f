"""The counts, rates and latency of a set of finished calls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

from skills_app.core.statistics.latency import percentile

OUTCOMES = ("ok", "rejected", "needs_input", "declined", "failed", "unknown")
COUNTS = (*OUTCOMES, "repaired")

# A skill counts as healthy until it has this many unsuccessful calls, even if it has had no others.
_ENOUGH_TO_JUDGE = 3


@dataclass(frozen=True, slots=True)
class Figures:
    ok: int = 0
    rejected: int = 0
    needs_input: int = 0
    declined: int = 0
    failed: int = 0
    unknown: int = 0
    repaired: int = 0
    latency: Sequence[int] = ()
    """A histogram, with the buckets of `latency.EDGES_MS`."""

    @classmethod
    def total(cls, parts: Iterable["Figures"]) -> "Figures":
        parts = list(parts)
        latency = [sum(counts) for counts in zip_longest(*(part.latency for part in parts), fillvalue=0)]
        return cls(**{name: sum(getattr(part, name) for part in parts) for name in COUNTS}, latency=latency)

    @property
    def calls(self) -> int:
        return self.ok + self.unsuccessful + self.needs_input + self.declined

    @property
    def errors(self) -> int:
        return self.failed + self.unknown

    @property
    def unsuccessful(self) -> int:
        return self.rejected + self.errors

    @property
    def success_rate(self) -> float | None:
        """Calls that needed input or were declined are left out, since they neither succeeded nor failed."""
        return _share(self.ok, self.ok + self.unsuccessful)

    @property
    def rejection_rate(self) -> float | None:
        return _share(self.rejected, self.calls)

    @property
    def repair_rate(self) -> float | None:
        return _share(self.repaired, self.calls)

    @property
    def p50_ms(self) -> float | None:
        return percentile(self.latency, 0.5)

    @property
    def p95_ms(self) -> float | None:
        return percentile(self.latency, 0.95)

    @property
    def state(self) -> Literal["healthy", "degraded", "failing"]:
        judged = self.ok + self.unsuccessful
        if self.unsuccessful < _ENOUGH_TO_JUDGE:
            return "healthy"
        # A model usually corrects a rejected call, so the thresholds that include rejections are higher.
        if self.errors >= max(_ENOUGH_TO_JUDGE, 0.2 * judged) or self.unsuccessful >= 0.5 * judged:
            return "failing"
        return "degraded" if self.errors >= 0.05 * judged or self.unsuccessful >= 0.2 * judged else "healthy"

    def body(self) -> dict[str, Any]:
        names = ("calls", *COUNTS, "success_rate", "rejection_rate", "p50_ms", "p95_ms")
        return {name: getattr(self, name) for name in names}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
