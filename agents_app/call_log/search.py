"""Filtering and searching the call log, a page at a time."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain, repeat
from typing import Annotated, Any
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F, Func, IntegerField, Q, QuerySet
from django.db.models.functions import Coalesce
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from agents_app.call_log.ids import first_id, is_id
from agents_app.call_log.queries import unsettled
from agents_app.models import Call, recency
from skills_app.core.calls.trace_context import trace_id_in
from skills_app.core.calls.vocabulary import EXPERIMENT_CHANNELS, Channel, Status
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.typed_input import Strict

# A filter that has no index is tried on one chunk of calls after another, until the page is full or time runs out.
# The first chunk is small, since most filters match often, and finding where a chunk ends takes time too.
FIRST_CHUNK, SCAN_CHUNK = 500, 25_000
SCAN_SECONDS = 2.0
MAX_PAGE_BYTES = 16 * 1024 * 1024
# Counts of calls stop here, so that they stay quick.
MAX_COUNTED = 1000
# With more matches than this, reading the log from its newest call usually fills a page soon.
MAX_RARE = 200

TEXT_COLUMNS = ("message", "raw_arguments", "arguments", "raw_result", "result", "error")
_ID_COLUMNS = ("user", "conversation", "tool_call_id")
_BY_REPLAYS = Q(channel=Channel.REPLAY, attempt_of=None)


def _with_plus(moment: Any) -> Any:
    """In a URL that was not encoded, the + of +08:00 arrives as a space."""
    return re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", moment) if isinstance(moment, str) else moment


def _in_utc(moment: datetime) -> datetime:
    """Postgres refuses some UTC offsets that Python allows, and a call's id cannot hold a time before 1970."""
    earliest, latest = datetime(1970, 1, 2, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    return min(max(moment.replace(tzinfo=moment.tzinfo or UTC), earliest), latest).astimezone(UTC)


def _trace_id(text: str) -> str:
    if text and not trace_id_in(text):
        raise ValueError(Text("A trace id is 32 hexadecimal digits. A whole traceparent will do too."))
    return trace_id_in(text)


Name = Annotated[str, Field(max_length=1000)]
Moment = Annotated[datetime, BeforeValidator(_with_plus), AfterValidator(_in_utc)]


class CallFilter(Strict):
    model_config = ConfigDict(strict=False)

    skill: Name = ""
    agent: Name = ""
    status: Status | None = None
    version: int | None = Field(None, ge=0, lt=2**31)
    user: Name = ""
    verified: bool | None = Field(None, description="True keeps only the calls of people who signed in.")
    conversation: Name = ""
    trace_id: Annotated[Name, AfterValidator(_trace_id)] = Field("", description="Or a whole `traceparent`.")
    q: Name = Field("", description="Text in a call's ids, message, arguments, result or error, in any case.")
    unsettled: bool = Field(
        False, description="Only `unknown` actions with no finding. A workflow stands for its step."
    )
    playground: bool | None = Field(None, description="False leaves out playground calls, as the statistics do.")
    replays: bool = Field(False, description="Only the runs that replays made. They are otherwise left out.")
    since: Moment | None = Field(None, description="Calls from this moment on. UTC unless it has an offset.")
    until: Moment | None = Field(None, description="Calls before this moment.")


@dataclass(frozen=True)
class Matches:
    ids: list[UUID]
    """Newest first."""
    after: UUID | None = None
    """The cursor of the next page, if there is one."""
    ran_out_of_time: bool = False
    """The page is short because the scan paused. It goes on from `after`."""


def find(calls: QuerySet[Call], filters: CallFilter, after: str, limit: int, raw_of: Q | None = None) -> Matches:
    """One page of these calls. `after` is the cursor that the page before gave, or empty for the first page.

    `raw_of` says whose raw results may be searched, if not every call's.
    """
    rows, test = _indexed(calls, filters), _unindexed(filters, raw_of or Q())
    deadline = time.monotonic() + SCAN_SECONDS
    sizes: dict[UUID, int] = {}
    for chunk, end in _chunks(rows, filters, _cursor(after), whole=not test):
        sizes.update(chunk.filter(test).values_list("id", _payload_bytes())[: limit + 1 - len(sizes)])
        if len(page := _first_page(sizes, limit)) < len(sizes):
            return Matches(page, page[-1])
        if end and time.monotonic() > deadline:
            return Matches(page, end, ran_out_of_time=True)
    return Matches(list(sizes))


@transaction.atomic
def ids_if_rare(condition: Q) -> list[UUID] | None:
    """The ids of the calls that meet the condition, or None if there are more than `MAX_RARE`.

    This is for two indexed columns that each match very many calls, and together perhaps none. Left to itself, Postgres
    follows one index and reads every call in it. With only bitmap scans allowed, it intersects the indexes first.
    """
    with connection.cursor() as cursor:
        # A forbidden scan that cannot be avoided makes the query look expensive enough to compile, so JIT is off too.
        cursor.execute("SET LOCAL enable_indexscan = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
    ids = list(Call.objects.filter(condition).values_list("id", flat=True)[: MAX_RARE + 1])
    transaction.set_rollback(True)  # This undoes the settings, even inside another transaction.
    return ids if len(ids) <= MAX_RARE else None


def _cursor(text: str) -> UUID | None:
    if text and not is_id(text):
        raise Invalid.about("after", Text("This is not a cursor from `next`."))
    return UUID(text) if text else None


def _indexed(calls: QuerySet[Call], filters: CallFilter) -> QuerySet[Call]:
    """Apply the filters that an index can answer."""
    equal = {name: getattr(filters, name) for name in ("skill", "agent", "user", "conversation", "trace_id")}
    rows = unsettled(calls) if filters.unsettled else calls
    rows = rows.filter(**{name: value for name, value in equal.items() if value})
    rows = recency.newest_first(rows) if _is_only_by_skill_or_agent(filters) else rows.order_by("-id")
    if filters.status and filters.status != Status.OK:
        rows = rows.filter(status=filters.status)
    if is_id(text := filters.q.strip()) and calls.filter(id=text).exists():
        rows = rows.filter(id=text)
    elif (trace_id := trace_id_in(text)) and calls.filter(trace_id=trace_id).exists():
        rows = rows.filter(trace_id=trace_id)
    else:  # One replay makes a hundred rows, which would bury the agents' own calls.
        rows = rows.filter(_BY_REPLAYS if filters.replays else ~_BY_REPLAYS)
    # Only `id` has an index, but the time in it is less exact than `at`. So filter roughly by `id`, then by `at`.
    margin = timedelta(seconds=1)
    if filters.since:
        rows = rows.filter(_since(first_id(filters.since - margin), filters), at__gte=filters.since)
    if filters.until:
        rows = rows.filter(_before(first_id(filters.until + margin), filters), at__lt=filters.until)
    return rows


def _is_only_by_skill_or_agent(filters: CallFilter) -> bool:
    """Whether no narrower index can serve. Those give their calls in the order of their ids."""
    by_status = filters.unsettled or filters.status not in (None, Status.OK)
    return bool(filters.skill or filters.agent) and not (by_status or filters.user or filters.conversation)


def _since(call_id: UUID, filters: CallFilter) -> Q:
    return recency.since(call_id) if filters.skill or filters.agent else Q(id__gte=call_id)


def _before(call_id: UUID, filters: CallFilter) -> Q:
    return recency.before(call_id) if filters.skill or filters.agent else Q(id__lt=call_id)


def _unindexed(filters: CallFilter, raw_of: Q) -> Q:
    """The filters that have to be tried on every row."""
    test = _mentions(text, raw_of) if (text := filters.q.strip()) else Q()
    if filters.status == Status.OK:
        test &= Q(status=Status.OK)
    if filters.playground is not None:
        test &= Q(channel__in=EXPERIMENT_CHANNELS) if filters.playground else ~Q(channel__in=EXPERIMENT_CHANNELS)
    if filters.verified is not None:
        test &= Q(verified=filters.verified)
    if filters.version is not None:
        test &= Q(version=filters.version)
    return test


def _mentions(text: str, raw_of: Q) -> Q:
    # Ignoring case is the slow part of a search, so skip it for text that has no case, such as Chinese or digits.
    lookup = "contains" if text.lower() == text.upper() else "icontains"
    spellings = {text, jsontext.dumps(text)[1:-1]}
    tests = [(f"{column}__{lookup}", spelling) for column in (*TEXT_COLUMNS, *_ID_COLUMNS) for spelling in spellings]
    # The raw columns hold JSON as it was sent, where Chinese may be escaped as \u4e2d or \u4E2D.
    escaped = json.dumps(text)[1:-1]
    escapes = {escaped, escaped.upper().replace("\\U", "\\u")} if not text.isascii() else set()
    tests += [(f"{column}__{lookup}", spelling) for column in ("raw_arguments", "raw_result") for spelling in escapes]
    raw = [test for test in tests if test[0].startswith("raw_result")]
    others = [test for test in tests if test not in raw]
    ids = [
        (column, value) for column, value in (("id", is_id(text) and text), ("trace_id", trace_id_in(text))) if value
    ]
    return Q(*others, *ids, raw_of & Q(*raw, _connector=Q.OR), _connector=Q.OR)


def _chunks(
    rows: QuerySet[Call], filters: CallFilter, after: UUID | None, *, whole: bool
) -> Iterator[tuple[QuerySet[Call], UUID | None]]:
    """Each chunk of rows, with the id at which it ends. That is None for the last chunk."""
    for size in chain([FIRST_CHUNK], repeat(SCAN_CHUNK)):
        rest = rows.filter(_before(after, filters)) if after else rows
        after = None if whole else rest.values_list("id", flat=True)[size - 1 :].first()
        yield (rest.filter(_since(after, filters)) if after else rest), after
        if after is None:
            return


def _payload_bytes() -> Any:
    lengths = (Func(F(column), function="octet_length", output_field=IntegerField()) for column in TEXT_COLUMNS)
    return sum(Coalesce(length, 0) for length in lengths)


def _first_page(sizes: dict[UUID, int], limit: int) -> list[UUID]:
    """As many calls as fit in a page, by number and by size."""
    page: list[UUID] = []
    spent = 0
    for call_id, size in sizes.items():
        if len(page) == limit or spent > MAX_PAGE_BYTES:
            break
        page.append(call_id)
        spent += size
    return page


def capped_count(calls: QuerySet[Call]) -> int:
    return calls.values("id")[:MAX_COUNTED].count()
