"""Limits on a batch's size: on what its calls share, and on the answers that it holds until its last call ends."""

from collections.abc import Sequence

from msgspec import structs

from agents_app.pipeline.admit import Admission
from agents_app.pipeline.request import Answer, CallRequest
from agents_app.pipeline.values import CheckedCall, Outcome
from agents_app.snapshot import read_result
from skills_app.core.calls.files import File
from skills_app.core.errors import TooLarge
from skills_app.core.masking.echoes import KnownValues
from skills_app.core.text import Text
from skills_app.core.values import jsontext

MAX_CALLS = 128
MAX_SHARED_BYTES = 8 * 1024 * 1024  # Each call may store its own copy of what they share.
MAX_SHOWN_CHARS = 8_000_000
MAX_HELD_IMAGE_BYTES = 32 * 1024 * 1024


def check_size(requests: Sequence[CallRequest]) -> None:
    if len(requests) > MAX_CALLS:
        raise TooLarge(Text("A batch holds at most {limit} calls.", limit=MAX_CALLS))
    if len(requests) > 1 and (context := requests[0].caller.context):
        _check_shared(len(jsontext.encode(dict(context))), len(requests))


def share_hidden_values(admissions: list[Admission]) -> list[Admission]:
    """Give every call the hidden values of all of them, so that one call's secret never shows in another's row."""
    values = frozenset().union(*(admission.call.masker.known.values for admission in admissions))
    if not values or len(admissions) == 1:
        return admissions
    _check_shared(sum(map(len, values)), len(admissions))
    known = KnownValues(values)
    return [
        structs.replace(each, call=structs.replace(each.call, masker=each.call.masker.hiding_only(known)))
        for each in admissions
    ]


def with_batch_size(admission: Admission, size: int) -> Admission:
    return structs.replace(admission, call=structs.replace(admission.call, batch_size=size))


def within_share(call: CheckedCall, outcome: Outcome) -> Outcome:
    """Limit the result to an equal share of the text that a batch may return. `read_result` can give the rest."""
    shape, share = outcome.shaped_by, MAX_SHOWN_CHARS // call.batch_size
    # A page of `read_result` is never cut: its `next_offset` would then skip what was left out.
    if shape is None or shape.max_chars <= share or call.tool is read_result.TOOL:
        return outcome
    return structs.replace(outcome, shaped_by=shape.model_copy(update={"max_chars": share}))


class HeldImages:
    """Limits the file content that a batch keeps in memory.

    Every file is stored, and can be downloaded. The answer needs the content only of images, which a model is shown.
    """

    def __init__(self) -> None:
        self._bytes_left = MAX_HELD_IMAGE_BYTES

    def drop_unneeded_content(self, answer: Answer) -> Answer:
        files = {number: self._within_limit(file) for number, file in answer.files.items()}
        return structs.replace(answer, files=files)

    def _within_limit(self, file: File) -> File:
        if not file.image_type or file.size > self._bytes_left:
            return structs.replace(file, content=b"")
        self._bytes_left -= file.size
        return file


def _check_shared(size: int, calls: int) -> None:
    if size * calls > MAX_SHARED_BYTES:
        raise TooLarge(
            Text(
                "A batch's context, or its sensitive values, may come to {limit} MB, counted once for each call.",
                limit=MAX_SHARED_BYTES >> 20,
            )
        )
