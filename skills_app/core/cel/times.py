"""Timestamps and durations, to the microsecond. A timestamp is always held in UTC."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo

from skills_app.core.cel.values import EvaluationError
from skills_app.core.text import Text

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_OFFSET = re.compile(r"([+-]?)([01]\d|2[0-3]):([0-5]\d)")
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_AMOUNT = re.compile(rf"(\d{{1,30}}(?:\.\d*)?|\.\d+)({'|'.join(_NANOSECONDS)})", re.ASCII)
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_AMOUNT.pattern}){{1,20}})", re.ASCII)

# CEL counts months and days from 0, except in getDate(). A week starts on Sunday.
TIMESTAMP_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda moment: moment.year,
    "getMonth": lambda moment: moment.month - 1,
    "getDate": lambda moment: moment.day,
    "getDayOfMonth": lambda moment: moment.day - 1,
    "getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    "getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "getHours": lambda moment: moment.hour,
    "getMinutes": lambda moment: moment.minute,
    "getSeconds": lambda moment: moment.second,
    "getMilliseconds": lambda moment: moment.microsecond // 1000,
}
DURATION_PARTS: dict[str, Callable[[timedelta], int]] = {
    "getHours": lambda span: int(span / timedelta(hours=1)),
    "getMinutes": lambda span: int(span / timedelta(minutes=1)),
    "getSeconds": lambda span: int(span / SECOND),
    "getMilliseconds": lambda span: abs(span).microseconds // 1000 * (-1 if span.days < 0 else 1),
}


def timestamp(text: str) -> datetime:
    if not _RFC_3339.fullmatch(text.upper()):
        raise EvaluationError(Text("timestamp() takes a time with its offset, such as 2025-01-31T09:30:00+08:00"))
    return datetime.fromisoformat(text.upper()).astimezone(UTC)


def duration(text: str) -> timedelta:
    if not _DURATION.fullmatch(text):
        raise EvaluationError(Text("duration() takes hours, minutes and seconds, such as 1h30m"))
    nanoseconds = sum(Decimal(amount) * _NANOSECONDS[unit] for amount, unit in _AMOUNT.findall(text))
    return timedelta(microseconds=int(nanoseconds) // 1000) * (-1 if text.startswith("-") else 1)


def zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3])) * (-1 if offset[1] == "-" else 1))
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise EvaluationError(
            Text("a time zone is a name such as Asia/Shanghai, or an offset such as +08:00")
        ) from None


def spell_timestamp(moment: datetime) -> str:
    return moment.replace(tzinfo=None).isoformat(timespec="microseconds").rstrip("0").rstrip(".") + "Z"


def spell_duration(span: timedelta) -> str:
    return f"{Decimal(span // timedelta(microseconds=1)).scaleb(-6).normalize():f}s"
