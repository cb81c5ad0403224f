"""How much disk the log takes, and how much it will take if calls go on as they have."""

import shutil
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import F, Min, Sum
from django.utils import timezone

from agents_app.call_log.retention import partitions
from agents_app.call_log.statistics.periods import hours_ago
from agents_app.call_log.tables import ENDED, KEYS, OPEN
from agents_app.models import Attachment, Rollup
from agents_app.models.rollups import ALL_SKILLS, HOUR
from skills_app.core.statistics.figures import OUTCOMES

# With fewer calls than this there is no forecast, since the tables' own overhead would distort the size of a call.
FEWEST_CALLS = 1000
RECENT_HOURS = 7 * 24
_DAY = timedelta(days=1)

_SIZES = f"""
    SELECT sum(pg_total_relation_size(oid)) + pg_total_relation_size('{KEYS}')
            + pg_total_relation_size('{Attachment._meta.db_table}'),
        pg_total_relation_size('{OPEN}'),
        sum(greatest(pg_stat_get_live_tuples(oid), reltuples))
    FROM pg_class WHERE oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = '{ENDED}'::regclass)
"""


@dataclass(frozen=True)
class Forecast:
    calls_per_day: int
    bytes_per_call: int
    bytes: int
    """The size at which the log will stop growing."""


@dataclass(frozen=True)
class DiskUse:
    bytes: int
    """The log's size now, with its indexes, keys and files."""
    forecast: Forecast | None
    free_bytes: int | None
    """Known only for the embedded database."""
    extra_days: int
    """How much longer than its retention a call may stay, until its whole partition is dropped."""

    @property
    def will_not_fit(self) -> bool:
        if self.forecast is None or self.free_bytes is None:
            return False
        return self.forecast.bytes - self.bytes > self.free_bytes


def disk_use(kept_days: int) -> DiskUse:
    with connection.cursor() as cursor:
        cursor.execute(_SIZES)
        ended_bytes, open_bytes, calls = map(int, cursor.fetchone())
    forecast = _forecast(ended_bytes // calls, kept_days) if calls >= FEWEST_CALLS else None
    free_bytes = shutil.disk_usage(settings.HOME).free if settings.EMBEDDED_DATABASE else None
    extra_days = partitions.span(kept_days).days if len(partitions.listed()) > 1 else 0
    return DiskUse(ended_bytes + open_bytes, forecast, free_bytes, extra_days)


def _forecast(bytes_per_call: int, kept_days: int) -> Forecast:
    calls_per_day = _calls_per_day()
    size = calls_per_day * bytes_per_call * kept_days
    if size >= partitions.CLOSE_FROM_BYTES:
        size += calls_per_day * bytes_per_call * partitions.span(kept_days).days
    return Forecast(calls_per_day, bytes_per_call, size)


def _calls_per_day() -> int:
    """The average over the last week, or since the first call.

    Less than a day counts as a whole day, so that one burst of calls is not taken for a trend.
    """
    hours, since = Rollup.objects.filter(skill=ALL_SKILLS, seconds=HOUR), hours_ago(RECENT_HOURS)
    first = hours.aggregate(first=Min("start"))["first"] or since
    calls = hours.filter(start__gte=since).aggregate(calls=Sum(sum(map(F, OUTCOMES))))["calls"] or 0
    return round(calls / (max(timezone.now() - max(first, since), _DAY) / _DAY))
