"""What the calls of a batch share. Each may store its own copy of that, so it is limited by its size in all."""

from collections.abc import Sequence

from msgspec import structs

from agents_app.pipeline.admit import Admission
from agents_app.pipeline.request import CallRequest
from skills_app.core.errors import TooLarge
from skills_app.core.masking.echoes import KnownValues
from skills_app.core.text import Text
from skills_app.core.values import jsontext

MAX_CALLS = 128
MAX_SHARED_BYTES = 8 * 1024 * 1024


def check_size(requests: Sequence[CallRequest]) -> None:
    if len(requests) > MAX_CALLS:
        raise TooLarge(Text("A batch holds at most {limit} calls.", limit=MAX_CALLS))
    if len(requests) > 1 and (context := requests[0].caller.context):
        _check_shared(len(jsontext.encode(dict(context))), len(requests))


def sharing_hidden_values(admissions: list[Admission]) -> list[Admission]:
    """What one call of a batch hides must not show on the row of another."""
    values = frozenset().union(*(admission.call.masker.known.values for admission in admissions))
    if not values or len(admissions) == 1:
        return admissions
    _check_shared(sum(map(len, values)), len(admissions))
    known = KnownValues(values)
    return [
        structs.replace(each, call=structs.replace(each.call, masker=each.call.masker.hiding_only(known)))
        for each in admissions
    ]


def _check_shared(size: int, calls: int) -> None:
    if size * calls > MAX_SHARED_BYTES:
        raise TooLarge(
            Text(
                "A batch's context, or its sensitive values, may come to {limit} MB, counted once for each call.",
                limit=MAX_SHARED_BYTES >> 20,
            )
        )
