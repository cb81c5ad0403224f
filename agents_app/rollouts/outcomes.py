"""Which logged calls speak about a rollout, and how."""

from django.db.models import Expression, Q, QuerySet, TextField, Value
from django.db.models.functions import Coalesce, NullIf

from agents_app.models import Call
from skills_app.core.call import Status

FAILED = (Status.FAILED, Status.UNKNOWN)
INVALID = "INVALID_ARGUMENTS"

SUBJECT: Expression = Coalesce(
    NullIf("user", Value("")), NullIf("conversation", Value("")), "agent", output_field=TextField()
)


def finished_calls() -> QuerySet[Call]:
    """The condition is that of the index `call_in_rollout`. An operator's experiments are no evidence."""
    return Call.objects.filter(~Q(arm=""), finished_at__isnull=False).exclude(channel="playground")


def is_invalid(status: str, error_code: str) -> bool:
    return status == Status.REJECTED and error_code == INVALID


def is_harm(status: str, error_code: str) -> bool:
    return status in FAILED or is_invalid(status, error_code)
