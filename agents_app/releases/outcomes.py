"""Which logged calls count as evidence about a rollout, and which of those count as harm."""

from collections import Counter
from datetime import datetime

from django.db.models import Expression, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce, NullIf

from agents_app.models import Call
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, Status

FAILED = (Status.FAILED, Status.UNKNOWN)
INVALID = "INVALID_ARGUMENTS"
_CALLS_TO_EXPLAIN = 500

# The same rule as `Caller.subject`, in SQL: the user, else the conversation, else the agent.
SUBJECT: Expression = Coalesce(
    NullIf("user", Value("")), NullIf("conversation", Value("")), "agent", output_field=TextField()
)


def rollout_calls(calls: QuerySet[Call]) -> QuerySet[Call]:
    """The finished calls that were made during a rollout, leaving out operators' experiments."""
    # This filter matches the condition of the partial index `call_in_rollout`, so that Postgres can use it.
    return calls.filter(~Q(arm=""), finished_at__isnull=False).exclude(channel__in=EXPERIMENT_CHANNELS)


def is_invalid(status: str, error_code: str) -> bool:
    return status == Status.REJECTED and error_code == INVALID


def is_harm(status: str, error_code: str) -> bool:
    return status in FAILED or is_invalid(status, error_code)


def typical_harm(calls: QuerySet[Call], skill: str, version: int, until: datetime) -> Call | None:
    """An example of what went wrong: of the version's last calls, the latest one with the most common error."""
    calls = rollout_calls(calls).filter(skill=skill, version=version, finished_at__lte=until).order_by("-finished_at")
    latest = calls.only("status", "error_code", "error")[:_CALLS_TO_EXPLAIN]
    harmed = [call for call in latest if is_harm(call.status, call.error_code)]
    counts = Counter(call.error_code for call in harmed)
    return max(harmed, key=lambda call: counts[call.error_code], default=None)
