"""The audit log between two dates, as an admin and through a limited token."""

from functools import partial

from bench.timing import median_ms
from tests.harness.clients import Api, expect
from tests.harness.waiting import unique

# One record a minute. Only the oldest ten lie in the period that is asked for.
_RECORDS = """
    INSERT INTO skills_app_auditrecord (at, actor, action, skill, target, team)
    SELECT '2020-01-01T00:00:00Z'::timestamptz + make_interval(mins => n), %s, 'group.update', '', 'orders', 'default'
    FROM generate_series(0, %s - 1) AS n
"""
_PERIOD = "since=2020-01-01T00:00:00Z&until=2020-01-01T00:10:00Z"


def audit_log(store, count):
    """audit records"""
    server, actor = store.server, unique("editor")
    server.sql(_RECORDS, [actor, count])
    server.sql("ANALYZE skills_app_auditrecord")
    token = expect(store.api.post("/tokens", json={"team": "default", "role": "viewer"}), 201)["token"]

    def over_api(api):
        assert [record["actor"] for record in expect(api.get(f"/audit?{_PERIOD}"))["results"]] == [actor] * 10

    def in_console():
        assert actor in store.page(f"/audit?{_PERIOD}")

    yield "The audit log between two dates, API", median_ms(partial(over_api, store.api), 9)
    with Api(server.url, token) as limited:
        yield "The same with a token that is limited to a team, API", median_ms(partial(over_api, limited), 9)
    yield "The audit log between two dates, console", median_ms(in_console, 9)
    server.sql("DELETE FROM skills_app_auditrecord WHERE actor = %s", [actor])
