"""Reading the call log, and erasing a user from it."""

import csv
import io
from datetime import UTC, datetime, timedelta
from functools import partial

from bench import pages_data
from bench.timing import median_ms, median_ms_over, once_ms
from tests.harness.clients import expect


def call_log(store, calls):
    """calls in the log"""
    server, api, span = store.server, store.api, timedelta(days=pages_data.DAYS)
    shape = {"agents": 50, "skills": 100, "start": datetime.now(UTC) - span, "spacing": span / calls}
    server.sql("DELETE FROM agents_app_call")
    server.sql(pages_data.CALLS, shape | {"first": 0, "last": calls - 1})
    pages_data.forget_counts(server)
    server.python("from agents_app.call_log.statistics.rollups import roll_up; roll_up()")
    server.sql("VACUUM ANALYZE")

    def usage():
        assert sum(row["calls"] for row in expect(api.get("/statistics/usage?period=30d"))["agents"]) == calls

    def export(client):
        assert len(list(csv.DictReader(io.StringIO(client.get("/calls.csv").text)))) == calls

    def erase(user):
        assert expect(api.post("/erasures", json={"user": user}))["calls"] == calls // 50

    yield "Usage statistics for 30 days, API", median_ms(usage, 9)
    yield "The CSV export, API", once_ms(partial(export, api))
    yield "The CSV export, console", once_ms(partial(export, store.console))
    leavers = [f"leaver_{number}" for number in range(3)]
    some = "SELECT id FROM agents_app_call WHERE starts_with(\"user\", 'user_') ORDER BY md5(message) LIMIT %s"
    for user in leavers:
        server.sql(f'UPDATE agents_app_call SET "user" = %s WHERE id IN ({some})', [user, calls // 50])
    yield "Erasing a user who made 2% of them, API", median_ms_over(erase, leavers)
    assert not server.sql('SELECT id FROM agents_app_call WHERE "user" = ANY(%s)', [leavers])
