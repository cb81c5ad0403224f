"""The calls that say how a skill is doing for its agents."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from django.db.models import OuterRef, QuerySet

from agents_app.call_log.ids import first_id
from agents_app.models import Call, recency
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS
from skills_app.core.watch.failing import error_summary

MISSING_CONTEXT = "MISSING_CONTEXT"


def agents_calls(skill: str | OuterRef, since: datetime) -> QuerySet[Call]:
    """Newest first, without the playground's calls, replays and rescues."""
    calls = Call.objects.filter(recency.since(first_id(since)), skill=skill, attempt_of=None)
    return recency.newest_first(calls.exclude(channel__in=EXPERIMENT_CHANNELS))


def end_user(call: Call) -> str:
    return call.user or call.conversation


def commonest_error(failed: Sequence[Call]) -> tuple[str, Call]:
    """The most common error's summary, and the first of these calls that has it.

    LOOP_DETECTED is only a result of other errors, so it counts only if there is no other.
    """
    causes = [call for call in failed if call.error_code != "LOOP_DETECTED"] or failed
    summaries = [error_summary(call.error_code, (call.error or {}).get("message", "")) for call in causes]
    summary = Counter(summaries).most_common(1)[0][0]
    return summary, causes[summaries.index(summary)]
