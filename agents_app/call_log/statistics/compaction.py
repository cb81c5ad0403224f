"""Merges or deletes old rollups, once no chart shows them in that much detail."""

from datetime import timedelta

from django.db import connection, transaction
from django.utils import timezone

from agents_app.call_log.statistics.periods import round_down
from agents_app.call_log.statistics.rollups import ADD_COUNTS, SUMS_OF_ROLLUPS, lock_horizon
from agents_app.models.rollups import DAY, HOUR, MINUTE, Rollup, Usage
from skills_app.core.statistics.figures import COUNTS

MINUTES_KEPT = timedelta(days=2)
# Only the chart of a year looks further back, and its slots are whole days.
HOURS_KEPT = timedelta(days=32)
# Usage is written both by the hour and by the day. Hours are shown for up to a week, and days for up to a year.
USAGE_KEPT = {HOUR: timedelta(days=8), DAY: timedelta(days=380)}
_DAY = timedelta(days=1)
_ROLLUPS = Rollup._meta.db_table

# Adds the later hours of one day to its first hour.
_MERGE = f"""
    WITH later AS (
        DELETE FROM {_ROLLUPS} WHERE seconds = {HOUR} AND start > %(day)s AND start < %(next_day)s RETURNING *
    )
    INSERT INTO {_ROLLUPS} AS old (skill, version, seconds, start, {", ".join(COUNTS)}, latency)
    SELECT skill, version, seconds, %(day)s, {SUMS_OF_ROLLUPS} FROM later GROUP BY skill, version, seconds
    ON CONFLICT (skill, seconds, start, version) DO UPDATE SET {ADD_COUNTS}
"""


def compact() -> None:
    now = timezone.now()
    Rollup.objects.filter(seconds=MINUTE, start__lt=now - MINUTES_KEPT).delete()
    for seconds, kept in USAGE_KEPT.items():
        Usage.objects.filter(seconds=seconds, start__lt=now - kept).delete()
    old = Rollup.objects.filter(seconds=HOUR, start__lt=round_down(now - HOURS_KEPT, 24 * HOUR))
    with timezone.override("UTC"):
        days = list(old.exclude(start__hour=0).datetimes("start", "day"))
    for day in days:
        with transaction.atomic(), connection.cursor() as cursor:
            lock_horizon()
            cursor.execute(_MERGE, {"day": day, "next_day": day + _DAY})
