"""The indexes by skill and by agent hold periods instead of ids. Reading through them must still be exact."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction

from agents_app.call_log.ids import first_id, new_id
from agents_app.models import Call, recency


@pytest.fixture
def calls(server, unique):
    """The calls of one skill over 20 seconds, and so over several periods. They are stored out of order."""
    draw, skill, start = random.Random(0), unique("skill"), datetime.now(UTC) - timedelta(minutes=1)
    moments = [start + timedelta(seconds=draw.uniform(0, 20)) for _ in range(40)]
    with transaction.atomic():
        rows = [Call(id=new_id(at.timestamp()), at=at, agent="a", skill=skill, status="ok") for at in moments]
        Call.objects.bulk_create(rows)
        yield Call.objects.filter(skill=skill)
        transaction.set_rollback(True)


def test_order_and_bounds_are_those_of_the_ids(calls):
    ids = recency.newest_first(calls).values_list("id", flat=True)
    expected = sorted(calls.values_list("id", flat=True), reverse=True)
    assert list(ids) == expected
    for position, call_id in enumerate(expected):
        assert list(ids.filter(recency.since(call_id))) == expected[: position + 1]
        assert list(ids.filter(recency.before(call_id))) == expected[position + 1 :]


@pytest.mark.parametrize("column", ["skill", "agent"])
def test_an_index_gives_both_the_order_and_the_bound(calls, column):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_sort = off; SET LOCAL jit = off")  # So small a log is quicker to sort.
    recent = Call.objects.filter(recency.since(first_id(datetime.now(UTC))), deadline=None, **{column: "a"})
    plan = recency.newest_first(recent)[:5].explain()
    assert "Presorted Key" in plan
    assert f"""Index Cond: (({column} = 'a'::text) AND (("left"(""" in plan
