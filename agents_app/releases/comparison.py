"""The live version and the candidate, side by side over the same period."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from agents_app.models import Rollout
from agents_app.releases.outcomes import FAILED, SUBJECT, finished_calls, is_harm, is_invalid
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


def compare(rollout: Rollout) -> Comparison:
    calls = finished_calls().filter(
        skill=rollout.skill.name, finished_at__gte=rollout.started_at, at__gte=rollout.started_at
    )
    calls = calls.order_by("-finished_at")
    rows = list(calls.values_list("arm", SUBJECT, "status", "error_code", "duration_ms")[:LATEST_CALLS])
    live, candidate, pinned = (_side([row for row in rows if row[0] == arm]) for arm in (LIVE, CANDIDATE, PINNED))
    since = calls.values_list("finished_at", flat=True)[LATEST_CALLS:].first() or rollout.started_at
    verdict = _verdict(rollout, live, candidate)
    evidence = rollout.watch.get("evidence", 1.0)
    return Comparison(since, live, candidate, pinned, evidence, verdict, VERDICTS[verdict])


def _side(rows: list[Any]) -> Side:
    made = Counter(row[1] for row in rows)
    troubled = [row[1:4] for row in rows if row[2] != Status.OK]

    def share(subjects: list[str]) -> Estimate | None:
        hits = Counter(subjects)
        return rate([(hits[subject], calls) for subject, calls in made.items()])

    durations = sorted(row[4] for row in rows if row[4] is not None and row[2] in (Status.OK, *FAILED))
    return Side(
        subjects=len(made),
        calls=len(rows),
        rejections=share([subject for subject, status, code in troubled if is_invalid(status, code)]),
        failures=share([subject for subject, status, _ in troubled if status in FAILED]),
        harm=share([subject for subject, status, code in troubled if is_harm(status, code)]),
        p50_ms=quantile(durations, 0.5),
        p95_ms=quantile(durations, 0.95),
    )


def _verdict(rollout: Rollout, live: Side, candidate: Side) -> str:
    enough = min(live.subjects, candidate.subjects) >= SUBJECTS_TO_COMPARE
    if rollout.watch.get("alarm") or (enough and _above(candidate.harm, live.harm)):
        return "worse"
    if rollout.skill.live_id is None or rollout.percent == 100:
        return "nothing_to_compare"
    if rollout.watch.get("evidence", 0) >= SUSPICIOUS_EVIDENCE or _above(candidate.harm, live.harm):
        return "suspicious"
    if not enough:
        return "not_enough_data"
    if _above(candidate.p50_ms, live.p50_ms, NOTICEABLY_SLOWER, NOTICEABLE_MS):
        return "slower"
    return "better" if _above(live.harm, candidate.harm) else "no_difference"


def _above(one: Estimate | None, other: Estimate | None, factor: float = 1, margin: float = 0) -> bool:
    return one is not None and other is not None and one.low > max(other.high * factor, other.high + margin)
