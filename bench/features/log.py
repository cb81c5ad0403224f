"""Reading the call log, and erasing a user from it."""

import csv
import io
from datetime import UTC, datetime, timedelta
from functools import partial

from bench import pages_data
from bench.timing import median_ms, median_ms_over, once_ms
from tests.harness.clients import expect

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def call_log(store, calls):
    """calls in the log"""
    server, api, span = store.server, store.api, timedelta(days=pages_data.DAYS)
    shape = {"agents": 50, "skills": 100, "start": datetime.now(UTC) - span, "spacing": span / calls}
    server.sql("DELETE FROM agents_app_call")
    server.sql(pages_data.CALLS, shape | {"first": 0, "last": calls - 1})
    pages_data.forget_counts(server)
    server.python("from agents_app.call_log.statistics.rollups import roll_up; roll_up()")
    oldest = "SELECT id FROM agents_app_call ORDER BY id LIMIT 1"
    traced = str(server.sql(oldest)[0]["id"])
    server.sql("UPDATE agents_app_call SET trace_id = %s WHERE id = %s", [TRACE, traced])
    server.sql("VACUUM ANALYZE")

    def usage():
        assert sum(row["calls"] for row in expect(api.get("/statistics/usage?period=30d"))["agents"]) == calls

    def usage_in_console():
        assert "The 20 busiest of" in store.page("/?period=30d")

    def by_trace():
        assert [call["call_id"] for call in expect(api.get(f"/calls?trace_id={TRACE}"))["results"]] == [traced]

    def by_trace_in_console():
        assert traced in store.page(f"/calls?trace_id={TRACE}")

    def export(client):
        assert len(list(csv.DictReader(io.StringIO(client.get("/calls.csv").text)))) == calls

    def erase(user):
        assert expect(api.post("/erasures", json={"user": user}))["calls"] == calls // 50

    def erase_in_console(user):
        address = store.submit("/retention/erase", user=user, search_text="on", confirmed="1")
        assert f"Calls {calls // 50:,}" in store.page(address)

    yield "Usage statistics for 30 days, API", median_ms(usage, 9)
    yield "The overview with that usage, console", median_ms(usage_in_console, 9)
    yield "Finding a call by its trace id, API", median_ms(by_trace, 9)
    yield "Finding a call by its trace id, console", median_ms(by_trace_in_console, 9)
    yield "The CSV export, API", once_ms(partial(export, api))
    yield "The CSV export, console", once_ms(partial(export, store.console))
    leavers = [f"leaver_{number}" for number in range(6)]
    some = "SELECT id FROM agents_app_call WHERE starts_with(\"user\", 'user_') ORDER BY md5(message) LIMIT %s"
    for user in leavers:
        server.sql(f'UPDATE agents_app_call SET "user" = %s WHERE id IN ({some})', [user, calls // 50])
    yield "Erasing a user who made 2% of them, API", median_ms_over(erase, leavers[:3])
    yield "The same and the next page, console", median_ms_over(erase_in_console, leavers[3:])
    assert not server.sql('SELECT id FROM agents_app_call WHERE "user" = ANY(%s)', [leavers])
