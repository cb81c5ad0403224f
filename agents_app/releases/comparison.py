"""The live version and the candidate, side by side over the same period."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from agents_app.models import Call, Rollout
from agents_app.releases.outcomes import FAILED, SUBJECT, is_harm, is_invalid, rollout_calls
from agents_app.releases.ramp import SUSPICIOUS_EVIDENCE
from skills_app.core.calls.vocabulary import Status
from skills_app.core.guard.ceiling import CANDIDATE, CEILING, LIVE, PINNED, SUBJECTS_TO_COMPARE
from skills_app.core.statistics.intervals import Estimate, quantile, rate
from skills_app.core.text import Text

LATEST_CALLS = 5000
NOTICEABLY_SLOWER = 1.5
NOTICEABLE_MS = 50

VERDICTS = {
    "worse": Text("The candidate fails more often than it should. End the rollout."),
    "suspicious": Text("The candidate may be failing more often. It is too early to be sure."),
    "nothing_to_compare": Text(
        "There is nothing to compare the candidate with. The guard's limit is {limit}% timeouts and server errors.",
        limit=round(CEILING * 100),
    ),
    "not_enough_data": Text(
        "Not enough data yet. Each version needs calls from at least {count} subjects.", count=SUBJECTS_TO_COMPARE
    ),
    "slower": Text("The candidate fails no more often, but it is slower than the live version."),
    "better": Text("The candidate fails less often than the live version."),
    "no_difference": Text("No difference so far: what you see is within chance."),
}


@dataclass(frozen=True)
class Side:
    """The figures for one group of callers. The rates are shares of its calls."""

    subjects: int
    calls: int
    rejections: Estimate | None
    failures: Estimate | None
    harm: Estimate | None
    p50_ms: Estimate | None
    p95_ms: Estimate | None


@dataclass(frozen=True)
class Comparison:
    since: datetime
    live: Side
    candidate: Side
    pinned: Side
    evidence: float
    verdict: str
    message: str


class _Call(NamedTuple):
    arm: str
    subject: str
    status: str
    error_code: str
    duration_ms: float | None


def compare(rollout: Rollout, calls: QuerySet[Call]) -> Comparison:
    calls = rollout_calls(calls).filter(
        skill=rollout.skill.name, finished_at__gte=rollout.started_at, at__gte=rollout.started_at
    )
    calls = calls.order_by("-finished_at")
    columns = calls.values_list("arm", SUBJECT, "status", "error_code", "duration_ms")
    rows = [_Call(*row) for row in columns[:LATEST_CALLS]]
    live, candidate, pinned = (_side([row for row in rows if row.arm == arm]) for arm in (LIVE, CANDIDATE, PINNED))
    since = calls.values_list("finished_at", flat=True)[LATEST_CALLS:].first() or rollout.started_at
    verdict = _verdict(rollout, live, candidate)
    evidence = rollout.watch.get("evidence", 1.0)
    return Comparison(since, live, candidate, pinned, evidence, verdict, VERDICTS[verdict])


def _side(rows: list[_Call]) -> Side:
    made = Counter(row.subject for row in rows)
    troubled = [row for row in rows if row.status != Status.OK]

    def share(subjects: list[str]) -> Estimate | None:
        hits = Counter(subjects)
        return rate([(hits[subject], calls) for subject, calls in made.items()])

    durations = sorted(
        row.duration_ms for row in rows if row.duration_ms is not None and row.status in (Status.OK, *FAILED)
    )
    return Side(
        subjects=len(made),
        calls=len(rows),
        rejections=share([row.subject for row in troubled if is_invalid(row.status, row.error_code)]),
        failures=share([row.subject for row in troubled if row.status in FAILED]),
        harm=share([row.subject for row in troubled if is_harm(row.status, row.error_code)]),
        p50_ms=quantile(durations, 0.5),
        p95_ms=quantile(durations, 0.95),
    )


def _verdict(rollout: Rollout, live: Side, candidate: Side) -> str:
    enough = min(live.subjects, candidate.subjects) >= SUBJECTS_TO_COMPARE
    if rollout.watch.get("alarm") or (enough and _clearly_above(candidate.harm, live.harm)):
        return "worse"
    if rollout.skill.live_id is None or rollout.percent == 100:
        return "nothing_to_compare"
    if rollout.watch.get("evidence", 0) >= SUSPICIOUS_EVIDENCE or _clearly_above(candidate.harm, live.harm):
        return "suspicious"
    if not enough:
        return "not_enough_data"
    if _clearly_above(candidate.p50_ms, live.p50_ms, NOTICEABLY_SLOWER, NOTICEABLE_MS):
        return "slower"
    return "better" if _clearly_above(live.harm, candidate.harm) else "no_difference"


def _clearly_above(one: Estimate | None, other: Estimate | None, factor: float = 1, margin: float = 0) -> bool:
    """Whether the first interval lies wholly above the second, by at least this factor and this margin."""
    return one is not None and other is not None and one.low > max(other.high * factor, other.high + margin)
