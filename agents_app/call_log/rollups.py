"""Counting calls into rollups, each exactly once.

Calls commit out of order, end long after they begin, and an unknown outcome may be replaced. Marking
each row as counted would cost the log a third write for every call. So a horizon moves along the ids,
a minute behind the clock, and a small ledger remembers how the calls ahead of it, and the unsettled
ones behind it, were last counted. Only the difference is added.
"""

import json
import re
from collections import Counter
from collections.abc import Container, Sequence
from datetime import timedelta
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from agents_app.call_log.ids import first_id
from agents_app.call_log.statements import is_trial
from agents_app.models import Call
from agents_app.models.rollups import HOUR, MINUTE, RollupHorizon
from skills_app.core.statistics.figures import COUNTS, OUTCOMES
from skills_app.core.statistics.latency import EDGES_MS
from skills_app.core.values.jsontext import storable
from skills_app.models import Version

BATCH = 50_000
# Far longer than a call may take to commit its row, or than two nodes' clocks may differ.
LATENESS = timedelta(minutes=1)
_LAST_ID = UUID(int=2**128 - 1)

_CALL = f"""
    call.id, call.at, call.skill, call.version, call.status, call.error_code, call.precheck, call.presumed,
    CASE WHEN call.status IN ('ok', 'failed', 'unknown') AND call.duration_ms >= 0
        THEN width_bucket(call.duration_ms, ARRAY{list(EDGES_MS)}::float8[]) END AS bucket,
    counted.status AS counted_status, counted.bucket AS counted_bucket
"""

_SUMS = f"""
    {", ".join(f"sum(CASE status WHEN '{name}' THEN calls ELSE 0 END)" for name in OUTCOMES)}, sum(repaired),
    ARRAY[{", ".join(f"sum(CASE bucket WHEN {n + 1} THEN calls ELSE 0 END)" for n in range(len(EDGES_MS)))}]
"""
_ADD = f"""
    {", ".join(f"{name} = old.{name} + excluded.{name}" for name in COUNTS)},
    latency = ARRAY(SELECT had + more FROM unnest(old.latency, excluded.latency) AS bucket (had, more))
"""

# A status is final unless it is unknown or only presumed, in which case the true result may yet come.
_COUNT = f"""
    WITH changed AS MATERIALIZED (
        SELECT *, status = ANY(%(outcomes)s) AND NOT coalesce(counted_status = ANY(%(outcomes)s), false) AS first,
            status = ANY(%(outcomes)s) AND status <> 'unknown' AND NOT presumed AS final,
            coalesce(strpos(precheck, '"repairs":[{{') > 0, false) AS repaired
        FROM (
            SELECT {_CALL} FROM agents_app_call call
            LEFT JOIN agents_app_countedcall counted ON counted.id = call.id AND counted.id >= %(horizon)s
            WHERE call.id >= %(horizon)s AND call.id < %(end)s AND NOT {is_trial("call.channel")}
            UNION ALL
            SELECT {_CALL} FROM agents_app_countedcall counted,
            LATERAL (SELECT * FROM agents_app_call WHERE id = counted.id LIMIT 1) call
            WHERE counted.id < %(horizon)s
        ) seen
        WHERE status IS DISTINCT FROM counted_status
    ), remembered AS (
        INSERT INTO agents_app_countedcall (id, status, bucket, final)
        SELECT id, status, bucket, final FROM changed
        WHERE id >= %(next_horizon)s OR NOT final OR counted_status IS NOT NULL
        ON CONFLICT (id) DO UPDATE SET status = excluded.status, bucket = excluded.bucket, final = excluded.final
    ), alike AS (
        SELECT skill, version, date_bin('1 minute', at, 'epoch') AS at, status, bucket, counted_status, counted_bucket,
            count(*) AS calls, count(*) FILTER (WHERE first AND repaired) AS repaired
        FROM changed GROUP BY 1, 2, 3, 4, 5, 6, 7
    ), difference AS (
        SELECT place.*, entry.status, entry.bucket, sum(entry.calls) AS calls, sum(entry.repaired) AS repaired
        FROM alike,
        LATERAL (VALUES (status, bucket, calls, repaired), (counted_status, counted_bucket, -calls, 0))
            AS entry (status, bucket, calls, repaired),
        LATERAL (VALUES
            ('', 0, {MINUTE}, at),
            ('', 0, {HOUR}, date_trunc('hour', at, 'UTC')),
            (skill, nullif(version, 0), {HOUR}, date_trunc('hour', at, 'UTC'))
        ) AS place (skill, version, seconds, start)
        WHERE entry.status = ANY(%(outcomes)s) AND place.version IS NOT NULL
        GROUP BY 1, 2, 3, 4, 5, 6
    ), added AS (
        INSERT INTO agents_app_rollup AS old (skill, version, seconds, start, {", ".join(COUNTS)}, latency)
        SELECT skill, version, seconds, start, {_SUMS} FROM difference GROUP BY 1, 2, 3, 4
        ON CONFLICT (skill, seconds, start, version) DO UPDATE SET {_ADD}
    ), totalled AS (
        INSERT INTO agents_app_total AS old (skill, version, {", ".join(COUNTS)}, latency)
        SELECT skill, version, {_SUMS} FROM difference WHERE seconds = {HOUR} GROUP BY 1, 2
        ON CONFLICT (skill, version) DO UPDATE SET {_ADD}
    )
    SELECT skill, version, status, precheck, count(*) FROM changed
    WHERE first AND version > 0 AND (repaired OR error_code IN ('INVALID_ARGUMENTS', 'ASK_USER'))
    GROUP BY 1, 2, 3, 4
"""

_FORGET = """
    DELETE FROM agents_app_countedcall counted
    WHERE id < %(next_horizon)s AND (final OR (SELECT id FROM agents_app_call WHERE id = counted.id) IS NULL)
"""

_ADD_MISTAKE = """
    INSERT INTO agents_app_argumentmistake AS old (skill, version, parameter, rejected, needs_input, repaired)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (skill, version, parameter) DO UPDATE SET rejected = old.rejected + excluded.rejected,
        needs_input = old.needs_input + excluded.needs_input, repaired = old.repaired + excluded.repaired
"""


def roll_up() -> UUID:
    """Count all that is new, and return the horizon."""
    caught_up = False
    while not caught_up:
        with transaction.atomic():
            horizon, _ = RollupHorizon.objects.select_for_update().get_or_create(
                id=1, defaults={"call_id": UUID(int=0)}
            )
            caught_up = _advance(horizon)
    return horizon.call_id


def _advance(horizon: RollupHorizon) -> bool:
    settled = max(horizon.call_id, first_id(timezone.now() - LATENESS))
    backlog = Call.objects.filter(id__gte=horizon.call_id, id__lt=settled).order_by("id").values_list("id", flat=True)
    batch_end = backlog[BATCH:].first()
    bounds = {"horizon": horizon.call_id, "end": batch_end or _LAST_ID, "next_horizon": batch_end or settled}
    with connection.cursor() as cursor:
        # Compiling the wide sums takes Postgres longer than running them.
        cursor.execute("SET LOCAL jit = off; SET LOCAL work_mem = '32MB'")
        cursor.execute(_COUNT, {**bounds, "outcomes": list(OUTCOMES)})
        cursor.executemany(_ADD_MISTAKE, _mistakes(cursor.fetchall()))
        cursor.execute(_FORGET, bounds)
    horizon.call_id = bounds["next_horizon"]
    horizon.save()
    return batch_end is None


def _mistakes(prechecks: Sequence[tuple[str, int, str, str | None, int]]) -> list[tuple[str | int, ...]]:
    """Read here and not in SQL, because jsonb refuses some of the names that a model can send."""
    declared = _parameters({(skill, version) for skill, version, *_ in prechecks})
    counts: dict[tuple[str, int, str], Counter[str]] = {}
    for skill, version, status, text, calls in prechecks:
        precheck, names = json.loads(text or "{}"), declared.get((skill, version), ())
        for kind, findings in ((status, precheck.get("problems")), ("repaired", precheck.get("repairs"))):
            for parameter in {_parameter(found["field"], names) for found in findings or ()}:
                counts.setdefault((skill, version, parameter), Counter())[kind] += calls
    return [(*key, count["rejected"], count["needs_input"], count["repaired"]) for key, count in counts.items()]


def _parameters(versions: set[tuple[str, int]]) -> dict[tuple[str, int], Container[str]]:
    found = Version.objects.filter(
        skill__name__in={skill for skill, _ in versions}, number__in={number for _, number in versions}
    )
    return {
        (skill, number): data["parameters"].get("properties", ())
        for skill, number, data in found.values_list("skill__name", "number", "data")
    }


def _parameter(path: str, declared: Container[str]) -> str:
    """An invented name is not kept: there is no end to them, and one might quote a user."""
    return next((storable(name) for name in (path, re.split(r"[.\[]", path)[0]) if name in declared), "")
