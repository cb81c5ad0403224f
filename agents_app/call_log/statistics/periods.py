"""The periods that figures are shown for."""

from datetime import UTC, datetime, timedelta
from typing import Literal

from django.utils import timezone

from agents_app.models.rollups import HOUR, MINUTE

Period = Literal["1h", "24h", "7d", "30d", "1y"]

# A period's chart is divided into slots. For each period: the seconds in one slot, and the number of slots.
PERIODS: dict[Period, tuple[int, int]] = {
    "1h": (MINUTE, 60),
    "24h": (30 * MINUTE, 48),
    "7d": (3 * HOUR, 56),
    "30d": (12 * HOUR, 60),
    "1y": (7 * 24 * HOUR, 53),
}


def start_of(period: Period) -> datetime:
    seconds, count = PERIODS[period]
    return round_down(timezone.now(), seconds) - timedelta(seconds=seconds * (count - 1))


def hours_ago(hours: int) -> datetime:
    """That many hours ago, rounded down to a whole hour, since a skill's calls are counted by the hour."""
    return round_down(timezone.now() - timedelta(hours=hours), HOUR)


def round_down(moment: datetime, seconds: int) -> datetime:
    return datetime.fromtimestamp(moment.timestamp() // seconds * seconds, UTC)
