"""Reading the call log: filters, search and paging by id, and the calls that wait for a person."""

import json
import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import UUID

from django.db.models import Exists, F, Func, IntegerField, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, Coalesce, StrIndex
from django.db.models.lookups import GreaterThan
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from agents_app.call_log.ids import first_id
from agents_app.models import Call
from skills_app.core.calls.vocabulary import TRIAL_CHANNELS, Status
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Forbidden, Invalid, NotFound
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.typed_input import Strict
from skills_app.models import Version

# What no index covers is scanned a chunk at a time, until the page is full or its time is spent.
SCAN_CHUNK = 25_000
SCAN_SECONDS = 2.0
MAX_PAGE_BYTES = 16 * 1024 * 1024
MAX_COUNTED = 1000

TEXT_COLUMNS = ("message", "raw_arguments", "arguments", "raw_result", "result", "error")
_IDS = ("user", "conversation", "tool_call_id")
_CALL_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_FOR_OPERATOR = GreaterThan(StrIndex("confirmation", Value('"confirm_by":"operator"')), 0)


def _with_plus(moment: Any) -> Any:
    """In a URL that was not encoded, the + of +08:00 arrives as a space."""
    return re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", moment) if isinstance(moment, str) else moment


def _in_utc(moment: datetime) -> datetime:
    """Postgres takes fewer offsets than Python, and an id holds no time before 1970."""
    earliest, latest = datetime(1970, 1, 2, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    return min(max(moment.replace(tzinfo=moment.tzinfo or UTC), earliest), latest).astimezone(UTC)


Name = Annotated[str, Field(max_length=1000), AfterValidator(jsontext.storable)]
Moment = Annotated[datetime, BeforeValidator(_with_plus), AfterValidator(_in_utc)]


class CallFilter(Strict):
    model_config = ConfigDict(strict=False)

    skill: Name = ""
    agent: Name = ""
    status: Status | None = None
    version: int | None = Field(None, ge=0, lt=2**31)
    user: Name = ""
    conversation: Name = ""
    q: Name = Field("", description="Text in a call's ids, message, arguments, result or error, in any case.")
    unsettled: bool = Field(
        False, description="Only `unknown` actions with no finding. A workflow stands for its step."
    )
    playground: bool | None = Field(None, description="False leaves out playground calls, as the statistics do.")
    since: Moment | None = Field(None, description="Calls from this moment on. UTC unless it has an offset.")
    until: Moment | None = Field(None, description="Calls before this moment.")

    def check_readable(self, sees_payloads: bool) -> None:
        """A search would reveal, a guess at a time, what its user may not read."""
        if self.q and not sees_payloads:
            raise Forbidden(Text("Searching arguments and results needs the editor role."))


@dataclass(frozen=True)
class Found:
    calls: QuerySet[Call]
    """Newest first."""
    after: UUID | None = None
    """Where the next page begins. A scan that ran out of time gives a short page, and goes on from here."""
    ran_out_of_time: bool = False


def get_call(call_id: object) -> Call:
    call = Call.objects.filter(id=str(call_id)).first() if _CALL_ID.fullmatch(str(call_id)) else None
    if call is None:
        raise NotFound(Text("There is no such call. It may be past retention, or erased."))
    return call


def cursor(text: str) -> UUID | None:
    if text and not _CALL_ID.fullmatch(text):
        raise Invalid.about("after", Text("This is not a cursor from `next`."))
    return UUID(text) if text else None


def find(filters: CallFilter, after: UUID | None = None, limit: int = 50) -> Found:
    rows, test = _indexed(filters), _unindexed(filters)
    deadline = time.monotonic() + SCAN_SECONDS
    sizes: dict[UUID, int] = {}
    for chunk, end in _chunks(rows, after, whole=not test):
        sizes.update(chunk.filter(test).values_list("id", _size())[: limit + 1 - len(sizes)])
        if len(page := _fitting(sizes, limit)) < len(sizes):
            return Found(_rows(page), page[-1])
        if end and time.monotonic() > deadline:
            return Found(_rows(page), end, ran_out_of_time=True)
    return Found(_rows(list(sizes)))


def steps_of(call: Call) -> QuerySet[Call]:
    return (
        Call.objects.filter(parent=call.id)
        .order_by("id")
        .only("step", "version", "status", "error_code", "duration_ms")
    )


def definitions(calls: Sequence[Call]) -> dict[UUID, Definition]:
    """What each call ran, by its id. A call to a temporary or unavailable skill is absent."""
    wanted = Q(*(Q(skill__name=call.skill, number=call.version) for call in calls if call.version), _connector=Q.OR)
    versions = Version.objects.filter(wanted).select_related("skill") if wanted else []
    found = {(version.skill.name, version.number): version.definition for version in versions}
    return {call.id: ran for call in calls if (ran := found.get((call.skill, call.version or 0)))}


def waiting() -> QuerySet[Call]:
    """The held calls. A workflow that paused is left out, since its held step stands for it."""
    held = Call.objects.filter(status=Status.AWAITING_CONFIRMATION)
    return held.alias(named=StrIndex("confirmation", Cast("id", TextField()))).filter(named__gt=0)


def operators_first(held: QuerySet[Call]) -> QuerySet[Call]:
    """Those that no end user can confirm, then the rest; in each, the longest waiting first."""
    return held.order_by(_FOR_OPERATOR.desc(), "id")


def for_operators(held: QuerySet[Call]) -> QuerySet[Call]:
    return held.filter(_FOR_OPERATOR)


def unsettled() -> QuerySet[Call]:
    """The actions of which nobody knows yet whether they took effect. A workflow stands for its unknown step."""
    unknown = Call.objects.filter(status=Status.UNKNOWN)
    return unknown.filter(finding__isnull=True).exclude(Exists(unknown.filter(id=OuterRef("parent"))))


def disputed() -> QuerySet[Call]:
    """The actions whose late answer contradicts what an operator recorded, and that nobody has dealt with."""
    return Call.objects.filter(disputed=True)


def with_workflows(ids: Collection[UUID]) -> set[UUID]:
    """These calls, the workflows that they are steps of, and all of those workflows' steps, at any depth."""
    family: set[UUID] = set()
    added = set(ids)
    while added:
        family |= added
        parents = Call.objects.filter(id__in=added, parent__isnull=False).values_list("parent", flat=True)
        steps = Call.objects.filter(parent__in=added).values_list("id", flat=True)
        added = {*filter(None, parents), *steps} - family
    return family


def count_up_to(calls: QuerySet[Call]) -> int:
    return calls.values("id")[:MAX_COUNTED].count()


def waiting_count() -> int:
    return count_up_to(waiting())


def _indexed(filters: CallFilter) -> QuerySet[Call]:
    equal = {name: getattr(filters, name) for name in ("skill", "agent", "user", "conversation")}
    rows = unsettled() if filters.unsettled else Call.objects.all()
    rows = rows.filter(**{name: value for name, value in equal.items() if value}).order_by("-id")
    if filters.status and filters.status != Status.OK:
        rows = rows.filter(status=filters.status)
    if _CALL_ID.fullmatch(text := filters.q.strip()) and Call.objects.filter(id=text).exists():
        rows = rows.filter(id=text)
    # An id holds its time a little less exactly than `at`, so it narrows the scan and `at` decides.
    margin = timedelta(seconds=1)
    if filters.since:
        rows = rows.filter(id__gte=first_id(filters.since - margin), at__gte=filters.since)
    if filters.until:
        rows = rows.filter(id__lt=first_id(filters.until + margin), at__lt=filters.until)
    return rows


def _unindexed(filters: CallFilter) -> Q:
    test = _mentions(text) if (text := filters.q.strip()) else Q()
    if filters.status == Status.OK:
        test &= Q(status=Status.OK)
    if filters.playground is not None:
        test &= Q(channel__in=TRIAL_CHANNELS) if filters.playground else ~Q(channel__in=TRIAL_CHANNELS)
    if filters.version is not None:
        test &= Q(version=filters.version)
    return test


def _mentions(text: str) -> Q:
    # Folding case is most of the cost, and Chinese and numbers have none.
    lookup = "contains" if text.lower() == text.upper() else "icontains"
    spellings = {text, jsontext.dumps(text)[1:-1]}
    tests = [(f"{column}__{lookup}", spelling) for column in (*TEXT_COLUMNS, *_IDS) for spelling in spellings]
    # Raw text is kept as it came, and many JSON writers escape Chinese, some in upper case.
    escaped = json.dumps(text)[1:-1]
    escapes = {escaped, escaped.upper().replace("\\U", "\\u")} if not text.isascii() else set()
    tests += [(f"{column}__{lookup}", spelling) for column in ("raw_arguments", "raw_result") for spelling in escapes]
    return Q(*tests, Q(id=text) if _CALL_ID.fullmatch(text) else Q(), _connector=Q.OR)


def _chunks(rows: QuerySet[Call], after: UUID | None, *, whole: bool) -> Iterator[tuple[QuerySet[Call], UUID | None]]:
    """Each run of rows with its last id, which is None for the last run."""
    while True:
        rest = rows.filter(id__lt=after) if after else rows
        after = None if whole else rest.values_list("id", flat=True)[SCAN_CHUNK - 1 :].first()
        yield (rest.filter(id__gte=after) if after else rest), after
        if after is None:
            return


def _size() -> Any:
    lengths = (Func(F(column), function="octet_length", output_field=IntegerField()) for column in TEXT_COLUMNS)
    return sum(Coalesce(length, 0) for length in lengths)


def _fitting(sizes: dict[UUID, int], limit: int) -> list[UUID]:
    page: list[UUID] = []
    spent = 0
    for call_id, size in sizes.items():
        if len(page) == limit or spent > MAX_PAGE_BYTES:
            break
        page.append(call_id)
        spent += size
    return page


def _rows(ids: list[UUID]) -> QuerySet[Call]:
    return Call.objects.filter(id__in=ids).order_by("-id").defer("raw_result", "sealed")
