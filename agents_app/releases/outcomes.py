"""Which logged calls count as evidence about a rollout, and which of those count as harm."""

from collections import Counter
from datetime import datetime

from django.db.models import BigIntegerField, Case, Expression, Func, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Coalesce, NullIf

from agents_app.models import Call
from skills_app.core.calls.user_tokens import NO_TOKEN
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, Status
from skills_app.core.guard.vocabulary import Harm

FAILED = (Status.FAILED, Status.UNKNOWN)
_CALLS_TO_EXPLAIN = 500

# The same rule as `Caller.subject`, in SQL: the user, else the conversation, else the agent.
SUBJECT: Expression = Coalesce(
    NullIf("user", Value("")), NullIf("conversation", Value("")), "agent", output_field=TextField()
)

# Stands for the subject where only its identity matters. It sorts quickly, and can be kept after an erasure.
SUBJECT_HASH = Func(SUBJECT, Value(0), function="hashtextextended", output_field=BigIntegerField())

# A repeat of a held call gets that call's answer, so it has no outcome of its own.
REPEAT = Q(status=Status.DECLINED, error_code="ALREADY_WAITING")
# A user who has not signed in, or whose token was not sent, would fare no better on another version.
WITHOUT_TOKEN = Q(error_code__in=NO_TOKEN)
BAD_FEEDBACK = Q(status=Status.OK, feedback_good=False)

# How a finished call failed to give its result, as a `Harm`. Feedback comes later, and is not part of this.
HARM: Expression = Case(
    When(Q(status=Status.OK) | REPEAT, then=Harm.NONE.value),
    When(status__in=FAILED, fault=True, then=Harm.FAULT.value),
    When(status__in=FAILED, then=Harm.DENIED.value),
    When(status=Status.NEEDS_INPUT, then=Harm.ASKED.value),
    When(status=Status.DECLINED, then=Harm.DECLINED.value),
    When(error_code="LOOP_DETECTED", then=Harm.LOOPING.value),
    default=Harm.REFUSED.value,
)


def rollout_calls(calls: QuerySet[Call]) -> QuerySet[Call]:
    """The finished calls that were made during a rollout, leaving out the playground's, replays and rescues."""
    # This filter matches the condition of the log's index of rollout calls, so that Postgres can use it.
    return calls.filter(~Q(arm=""), ~WITHOUT_TOKEN, finished_at__isnull=False).exclude(channel__in=EXPERIMENT_CHANNELS)


def typical_harm(calls: QuerySet[Call], skill: str, version: int, until: datetime) -> Call | None:
    """An example of what went wrong: of the version's last calls, the latest one with the most common error."""
    calls = rollout_calls(calls).filter(skill=skill, version=version, finished_at__lte=until).order_by("-finished_at")
    latest = calls.annotate(harm=HARM).only("error_code", "error")[:_CALLS_TO_EXPLAIN]
    harmed = [call for call in latest if call.harm not in (Harm.NONE, Harm.LOOPING)]
    counts = Counter(call.error_code for call in harmed)
    return max(harmed, key=lambda call: counts[call.error_code], default=None)
