"""Reads the calls of one skill, or of one agent, by time.

The indexes by skill and by agent hold each call's period of four seconds instead of its id. Postgres stores equal
entries only once, so in a busy log they take a fraction of the space. A query can use them for time only if it names
the period beside the id, as these functions do.
"""

from uuid import UUID

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast, Collate, Left
from django.db.models.lookups import GreaterThanOrEqual, LessThanOrEqual

from agents_app.models.calls import Call

# A period is named by how its ids begin. The migration `partitioned_log` spells it in the same way.
_PERIOD_CHARS = 10
_PERIOD = Collate(Left(Cast("id", TextField()), _PERIOD_CHARS), "C")


def newest_first(calls: QuerySet[Call]) -> QuerySet[Call]:
    return calls.order_by(_PERIOD.desc(), "-id")


def since(call_id: UUID) -> Q:
    """Matches the calls from this id on."""
    return Q(GreaterThanOrEqual(_PERIOD, str(call_id)[:_PERIOD_CHARS]), id__gte=call_id)


def before(call_id: UUID) -> Q:
    """Matches the calls before this id."""
    return Q(LessThanOrEqual(_PERIOD, str(call_id)[:_PERIOD_CHARS]), id__lt=call_id)
