"""What each version's runs of one call say about the candidate, and what all the calls say together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from skills_app.core.calls.vocabulary import REFUSED, Status
from skills_app.core.replay.differences import describe, steady_differences

MAX_DIFFERENCES = 20
"""How many differences are kept for one call."""


class Outcome(StrEnum):
    BROKEN = "broken"
    CHANGED = "changed"
    FIXED = "fixed"
    SAME = "same"
    PRECHECKED = "prechecked"
    """The candidate accepts the call, but it may not be run."""
    SKIPPED = "skipped"


class Reason(StrEnum):
    """Why a call was not run, or why its runs prove nothing."""

    ACTION = "action"
    NOT_READ_ONLY = "not_read_only"
    LONG = "long"
    CONFIRMATION = "confirmation"
    MASKED = "masked"
    CONTEXT = "context"
    UNAVAILABLE = "unavailable"
    INCOMPLETE_CASE = "incomplete_case"
    OUTAGE = "outage"
    UNSTEADY = "unsteady"
    OUT_OF_TIME = "out_of_time"
    ERROR = "error"


class Verdict(StrEnum):
    SAME = "same"
    CHANGED = "changed"
    BROKEN = "broken"
    NOTHING_TO_REPLAY = "nothing_to_replay"


@dataclass(frozen=True)
class Run:
    """How one version answered. `status` is None if it passed the precheck and was not run."""

    status: Status | None
    code: str = ""
    message: str = ""
    fault: bool = False
    result: Any = None
    masked_result: Any = None
    call_id: str | None = None

    @property
    def is_refusal(self) -> bool:
        return self.status in REFUSED

    def is_worse_than(self, other: "Run") -> bool:
        """A result is better than any error, and an answer such as "no such order" is better than a fault."""
        if other.status in (Status.OK, None):
            return self.status not in (Status.OK, None)
        return self.fault and other.status is Status.FAILED and not other.fault

    def shown(self) -> dict[str, Any]:
        return {"status": self.status, "code": self.code, "message": self.message, "call_id": self.call_id}


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    reason: Reason | None = None
    live: Run | None = None
    candidate: Run | None = None
    differences: list[dict[str, Any]] = field(default_factory=list)


def judge(live: Sequence[Run], candidate: Sequence[Run]) -> Finding:
    """Compare the two versions' runs of one call, which were made alternately.

    `live` is empty if the skill has no live version. The call then counts as broken only if every run was a fault.
    """
    if not live:
        last = candidate[-1]
        return Finding(Outcome.BROKEN if all(run.fault for run in candidate) else Outcome.SAME, None, None, last)
    pairs = [(old, new) for old in live for new in candidate]
    if all(new.is_worse_than(old) for old, new in pairs):
        return Finding(Outcome.BROKEN, None, *pairs[0])
    if all(old.is_worse_than(new) for old, new in pairs):
        return Finding(Outcome.FIXED, None, *pairs[0])
    if all(old.fault and new.fault for old, new in pairs):
        return Finding(Outcome.SKIPPED, Reason.OUTAGE, *pairs[0])
    old_ok, new_ok = ([run for run in runs if run.status is Status.OK] for runs in (live, candidate))
    if old_ok and new_ok:
        return _compare_results(old_ok, new_ok)
    if old_ok or new_ok:
        return Finding(Outcome.SKIPPED, Reason.UNSTEADY, *pairs[0])
    alike = any((old.status, old.code) == (new.status, new.code) for old, new in pairs)
    return Finding(Outcome.SAME if alike else Outcome.CHANGED, None, *pairs[0])


def _compare_results(live: list[Run], candidate: list[Run]) -> Finding:
    old, new = live[0], candidate[0]
    found = steady_differences([run.result for run in live], [run.result for run in candidate])
    if not found:
        return Finding(Outcome.SAME, None, old, new)
    if len(live) < 2:  # One result cannot show which fields change by themselves.
        return Finding(Outcome.SKIPPED, Reason.UNSTEADY, old, new)
    results, masked = (old.result, new.result), (old.masked_result, new.masked_result)
    described = (describe(path, results, masked) for path in found[:MAX_DIFFERENCES])
    return Finding(Outcome.CHANGED, None, old, new, list({each["path"]: each for each in described}.values()))


def verdict_of(counts: Mapping[str, int]) -> Verdict:
    """`counts` has the number of calls with each outcome."""
    if counts[Outcome.BROKEN]:
        return Verdict.BROKEN
    if counts[Outcome.CHANGED] or counts[Outcome.FIXED]:
        return Verdict.CHANGED
    return Verdict.SAME if counts[Outcome.SAME] or counts[Outcome.PRECHECKED] else Verdict.NOTHING_TO_REPLAY
