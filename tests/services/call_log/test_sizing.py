"""The forecast of the log's size, and the merging of old rollups."""

import shutil
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from agents_app.call_log.retention import sizing
from agents_app.call_log.statistics import compaction, selectors
from agents_app.call_log.statistics.periods import hours_ago
from agents_app.models import Rollup
from agents_app.models.rollups import HOUR
from skills_app.accounts.actor import SYSTEM
from skills_app.core.statistics.figures import COUNTS
from skills_app.core.statistics.latency import EDGES_MS
from tests.harness.clients import expect


@pytest.fixture
def add_hours():
    """Gives the store these rollups and no others, until the test ends."""

    def add_hours(skill, version, hours, ok):
        counts = dict.fromkeys(COUNTS, 0) | {"ok": ok, "latency": [ok] + [0] * (len(EDGES_MS) - 1)}
        rows = (Rollup(skill=skill, version=version, seconds=HOUR, start=hours_ago(n), **counts) for n in hours)
        Rollup.objects.bulk_create(rows)

    with transaction.atomic():
        Rollup.objects.all().delete()
        yield add_hours
        transaction.set_rollback(True)


def test_old_hours_become_days_and_no_chart_changes(add_hours):
    for skill, version in (("", 0), ("orders", 1), ("orders", 2)):
        add_hours(skill, version, range(28 * 24, 40 * 24), ok=3 + version)

    def shown():
        charts = [selectors.timeline(SYSTEM, period).slots for period in ("30d", "1y")]
        return charts, selectors.by_version(SYSTEM, "orders")

    before = shown()
    for _ in range(2):
        compaction.compact()
        assert shown() == before
    old = Rollup.objects.filter(skill="", start__lt=timezone.now() - timedelta(days=33))
    assert 7 <= old.count() <= 8


def test_the_forecast_follows_the_last_week(add_hours):
    add_hours("", 0, range(1, 7 * 24 + 1), ok=1000)
    add_hours("", 0, [20 * 24], ok=10**9)
    forecast = sizing._forecast(bytes_per_call=1000, kept_days=30)
    assert forecast.calls_per_day == pytest.approx(24_000, rel=0.01)
    assert forecast.bytes == forecast.calls_per_day * 1000 * 32  # A large log keeps two days more.
    assert sizing._forecast(bytes_per_call=100, kept_days=30).bytes == forecast.calls_per_day * 100 * 30


def test_the_page_warns_of_a_disk_that_is_too_small(server, api, agent, open_console, monkeypatch):
    monkeypatch.setattr(sizing, "FEWEST_CALLS", 10**9)
    assert expect(api.get("/retention"))["forecast"] is None
    assert "Expected size" not in open_console("viewer").get("/retention").text

    agent.call("no_such_skill")
    server.sql("ANALYZE agents_app_call")
    monkeypatch.setattr(sizing, "FEWEST_CALLS", 1)
    monkeypatch.setattr(sizing, "_calls_per_day", lambda: 8_640_000)
    forecast = expect(api.get("/retention"))["forecast"]
    assert forecast["bytes"] == 8_640_000 * forecast["bytes_per_call"] * 32
    usage = shutil.disk_usage("/")
    for free, is_warned in ((10**18, False), (1 << 30, True)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        page = open_console("viewer").get("/retention").text
        assert ("8,640,000 a day" in page, "has only 1.0\xa0GB free" in page) == (True, is_warned)
