"""The live version and the candidate, side by side over the same period."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from agents_app.models import Call, Rollout
from agents_app.releases import picking, ramp
from agents_app.releases.outcomes import REPEAT, rollout_calls
from agents_app.releases.sides import Side, sides
from skills_app.core.calls.vocabulary import Status
from skills_app.core.guard.vocabulary import CANDIDATE, PINNED
from skills_app.core.statistics.figures import Figures
from skills_app.core.statistics.intervals import Estimate
from skills_app.core.text import Text

SUBJECTS_TO_COMPARE = 20
RECENT_CALLS = 50
NOTICEABLY_SLOWER = 1.5
NOTICEABLE_MS = 50

VERDICTS = {
    "worse": Text("The candidate fails more often than it should. End the rollout."),
    "suspicious": Text("The candidate may be failing more often. It is too early to be sure."),
    "failing": Text("The candidate's calls are failing. The cause may be the downstream system or the callers."),
    "picked_less": Text("Those who are offered the candidate call it clearly less often. Check its description."),
    "nothing_to_compare": Text("No calls go to a live version, so there is nothing to compare the candidate with."),
    "not_enough_data": Text(
        "Not enough data yet. Each version needs calls from at least {count} subjects.", count=SUBJECTS_TO_COMPARE
    ),
    "slower": Text("The candidate fails no more often, but it is slower than the live version."),
    "better": Text("The candidate fails less often than the live version."),
    "no_difference": Text("No difference so far: what you see is within chance."),
}


@dataclass(frozen=True)
class Comparison:
    since: datetime
    until: datetime | None
    """When the figures were counted, if they come from the cache. That happens only with very many calls."""
    live: Side
    candidate: Side
    pinned: Side
    picks: picking.Picking
    evidence: float
    verdict: str
    message: str


def compare(rollout: Rollout, calls: QuerySet[Call], reader: str) -> Comparison:
    """`calls` are those that the reader may see."""
    since = rollout.started_at
    calls = rollout_calls(calls).filter(skill=rollout.skill.name, finished_at__gte=since, at__gte=since)
    (live, candidate, pinned), until = sides(calls, key=f"sides:{rollout.id}:{since.timestamp()}:{hash(reader)}")
    failing = any(
        side.calls and _is_failing(calls.filter(arm=arm)) for arm, side in ((CANDIDATE, candidate), (PINNED, pinned))
    )
    picks = picking.compare(rollout)
    verdict = _verdict(rollout, live, candidate, failing, picks.picked_less)
    evidence = rollout.watch.get("evidence", 1.0)
    return Comparison(since, until, live, candidate, pinned, picks, evidence, verdict, VERDICTS[verdict])


def _is_failing(calls: QuerySet[Call]) -> bool:
    """The rule for a skill's health, applied to the latest calls. Bad feedback counts as a failure."""
    latest = calls.exclude(REPEAT).order_by("-finished_at").values_list("status", "feedback_good")[:RECENT_CALLS]
    counts = Counter("failed" if status == Status.OK and good is False else status for status, good in latest)
    # A call that asks the user, or is declined, counts as healthy only if some other call succeeds.
    stopped = counts["rejected"] + (0 if counts["ok"] else counts["needs_input"] + counts["declined"])
    return Figures(counts["ok"], stopped, failed=counts["failed"], unknown=counts["unknown"]).state == "failing"


def _verdict(rollout: Rollout, live: Side, candidate: Side, failing: bool, picked_less: bool) -> str:
    enough = min(live.subjects, candidate.subjects) >= SUBJECTS_TO_COMPARE
    if rollout.watch.get("alarm") or (enough and _clearly_above(candidate.harm, live.harm)):
        return "worse"
    if ramp.is_suspect(rollout) or _clearly_above(candidate.harm, live.harm):
        return "suspicious"
    if failing:
        return "failing"
    if picked_less:
        return "picked_less"
    if rollout.skill.live_id is None or rollout.percent == 100:
        return "nothing_to_compare"
    if not enough:
        return "not_enough_data"
    if _clearly_above(candidate.p50_ms, live.p50_ms, NOTICEABLY_SLOWER, NOTICEABLE_MS):
        return "slower"
    return "better" if _clearly_above(live.harm, candidate.harm) else "no_difference"


def _clearly_above(one: Estimate | None, other: Estimate | None, factor: float = 1, margin: float = 0) -> bool:
    """Whether the first interval lies wholly above the second, by at least this factor and this margin."""
    return one is not None and other is not None and one.low > max(other.high * factor, other.high + margin)
