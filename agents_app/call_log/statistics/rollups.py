"""Counting calls into rollups, each exactly once.

A call may commit after a newer one, end long after it began, or have its unknown outcome replaced by the true one.
Marking its row as counted would add a third write to every call, so two other things keep track:

- The horizon is a call id that follows about a minute behind the clock. Every call before it has been counted.
- A `CountedCall` says how a call was last counted. It exists for the calls after the horizon, and for earlier ones
  whose outcome may still change. When a call's status differs from it, only the difference is added to the rollups.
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
from agents_app.call_log.statistics import usage
from agents_app.call_log.tables import CALLS
from agents_app.call_log.writing.statements import is_experiment
from agents_app.models import Agent, Call
from agents_app.models.rollups import HOUR, MINUTE, ArgumentMistake, CountedCall, Rollup, RollupHorizon, Total, Usage
from skills_app.core.statistics.figures import COUNTS, OUTCOMES
from skills_app.core.statistics.latency import EDGES_MS
from skills_app.core.values.names import DEFAULT_TEAM, TEAM_PREFIX
from skills_app.models import Skill, Version

BATCH = 50_000
# How far the horizon stays behind the clock. A row commits far sooner, and two nodes' clocks differ by far less.
LATENESS = timedelta(minutes=1)
_LAST_ID = UUID(int=2**128 - 1)
_COUNTED = CountedCall._meta.db_table

_RAN = "call.status IN ('ok', 'failed', 'unknown') AND call.duration_ms >= 0"
_CALL_COLUMNS = f"""
    call.id, call.at, call.skill, call.version, call.status, call.error_code, call.precheck, call.presumed,
    CASE WHEN {_RAN} THEN width_bucket(call.duration_ms, ARRAY{list(EDGES_MS)}::float8[]) END AS bucket,
    ARRAY[
        CASE WHEN {_RAN} THEN call.duration_ms * 1000 ELSE 0 END,
        coalesce(call.tokens_in, 0), coalesce(call.tokens_out, 0)
    ]::bigint[] AS used, counted.used AS counted_used,
    counted.status AS counted_status, counted.bucket AS counted_bucket, counted.teams AS counted_teams, call.agent
"""

_AGENTS_TEAM = f"coalesce(of_agent.team_id, '{DEFAULT_TEAM}')"
_TEAMS = f"coalesce(of_skill.team_id, {_AGENTS_TEAM}) || ' ' || {_AGENTS_TEAM}"

_SUMS_OF_CALLS = f"""
    {", ".join(f"sum(CASE status WHEN '{name}' THEN calls ELSE 0 END)" for name in OUTCOMES)}, sum(repaired),
    ARRAY[{", ".join(f"sum(CASE bucket WHEN {n + 1} THEN calls ELSE 0 END)" for n in range(len(EDGES_MS)))}]
"""
SUMS_OF_ROLLUPS = f"""
    {", ".join(f"sum({name})" for name in COUNTS)},
    ARRAY[{", ".join(f"sum(latency[{n + 1}])" for n in range(len(EDGES_MS)))}]
"""
# For `ON CONFLICT DO UPDATE SET`: adds the new counts to those of the stored row, which is called `old`.
ADD_COUNTS = f"""
    {", ".join(f"{name} = old.{name} + excluded.{name}" for name in COUNTS)},
    latency = ARRAY(SELECT had + more FROM unnest(old.latency, excluded.latency) AS bucket (had, more))
"""

# Adds each changed call to `Usage` as it is now, and takes it away as it was last counted.
_ADD_USAGE = usage.adding(
    f"""(
        SELECT agent, CASE WHEN version > 0 THEN skill ELSE '' END AS skill, '{Usage.SKILL}' AS purpose,
            '{TEAM_PREFIX}' || split_part(teams, ' ', 1) AS sum_as,
            date_trunc('hour', at, 'UTC') AS at, side.status, sum(sign) AS calls,
            sum(sign * side.used[1]) AS duration_us,
            sum(sign * side.used[2]) AS tokens_in, sum(sign * side.used[3]) AS tokens_out
        FROM changed,
        LATERAL (VALUES (status, used, 1), (counted_status, counted_used, -1)) AS side (status, used, sign)
        WHERE side.status = ANY(%(outcomes)s) AND side.used IS NOT NULL GROUP BY 1, 2, 3, 4, 5, 6
    )""",
    {name: f"CASE status WHEN '{name}' THEN calls ELSE 0 END" for name in OUTCOMES}
    | {name: name for name in ("duration_us", "tokens_in", "tokens_out")},
)

# Finds the calls whose status has changed since they were last counted, and adds the difference to the rollups,
# totals and usage. It returns the prechecks that found a mistake in the arguments.
# An unknown or presumed status is not final, since the true result may still come.
_COUNT_CHANGED_CALLS = f"""
    WITH changed AS MATERIALIZED (
        SELECT seen.*, status = ANY(%(outcomes)s) AND NOT coalesce(counted_status = ANY(%(outcomes)s), false) AS first,
            status = ANY(%(outcomes)s) AND status <> 'unknown' AND NOT presumed AS final,
            coalesce(strpos(precheck, '"repairs":[{{') > 0, false) AS repaired,
            coalesce(counted_teams, {_TEAMS}) AS teams
        FROM (
            SELECT {_CALL_COLUMNS} FROM {CALLS} call
            LEFT JOIN {_COUNTED} counted ON counted.id = call.id AND counted.id >= %(horizon)s
            WHERE call.id >= %(horizon)s AND call.id < %(end)s AND NOT {is_experiment("call.channel")}
            UNION ALL
            SELECT {_CALL_COLUMNS} FROM {_COUNTED} counted,
            LATERAL (SELECT * FROM {CALLS} WHERE id = counted.id LIMIT 1) call
            WHERE counted.id < %(horizon)s
        ) seen
        LEFT JOIN {Skill._meta.db_table} of_skill ON of_skill.name = seen.skill AND seen.version > 0
        LEFT JOIN {Agent._meta.db_table} of_agent ON of_agent.name = seen.agent
        WHERE status IS DISTINCT FROM counted_status
    ), remembered AS (
        INSERT INTO {_COUNTED} (id, status, bucket, final, teams, used)
        SELECT id, status, bucket, final, teams, used FROM changed
        WHERE id >= %(next_horizon)s OR NOT final OR counted_status IS NOT NULL
        ON CONFLICT (id) DO UPDATE
        SET status = excluded.status, bucket = excluded.bucket, final = excluded.final, used = excluded.used
    ), by_agent AS ({_ADD_USAGE}), alike AS (
        SELECT skill, version, date_bin('1 minute', at, 'epoch') AS at, status, bucket, counted_status, counted_bucket,
            teams, count(*) AS calls, count(*) FILTER (WHERE first AND repaired) AS repaired
        FROM changed GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
    ), difference AS (
        SELECT place.*, entry.status, entry.bucket, sum(entry.calls) AS calls, sum(entry.repaired) AS repaired
        FROM alike,
        LATERAL (VALUES (status, bucket, calls, repaired), (counted_status, counted_bucket, -calls, 0))
            AS entry (status, bucket, calls, repaired),
        LATERAL (VALUES
            ('', 0, {MINUTE}, at),
            ('', 0, {HOUR}, date_trunc('hour', at, 'UTC')),
            (teams, 0, {MINUTE}, at),
            (teams, 0, {HOUR}, date_trunc('hour', at, 'UTC')),
            (skill, nullif(version, 0), {HOUR}, date_trunc('hour', at, 'UTC'))
        ) AS place (skill, version, seconds, start)
        WHERE entry.status = ANY(%(outcomes)s) AND place.version IS NOT NULL
        GROUP BY 1, 2, 3, 4, 5, 6
    ), added AS (
        INSERT INTO {Rollup._meta.db_table} AS old (skill, version, seconds, start, {", ".join(COUNTS)}, latency)
        SELECT skill, version, seconds, start, {_SUMS_OF_CALLS} FROM difference GROUP BY 1, 2, 3, 4
        ON CONFLICT (skill, seconds, start, version) DO UPDATE SET {ADD_COUNTS}
    ), totalled AS (
        INSERT INTO {Total._meta.db_table} AS old (skill, version, {", ".join(COUNTS)}, latency)
        SELECT skill, version, {_SUMS_OF_CALLS} FROM difference
        WHERE seconds = {HOUR} AND (version > 0 OR skill = '') GROUP BY 1, 2
        ON CONFLICT (skill, version) DO UPDATE SET {ADD_COUNTS}
    )
    SELECT skill, version, status, precheck, count(*) FROM changed
    WHERE first AND version > 0 AND (repaired OR error_code IN ('INVALID_ARGUMENTS', 'ASK_USER'))
    GROUP BY 1, 2, 3, 4
"""

_FORGET_FINAL_CALLS = f"""
    DELETE FROM {_COUNTED} counted
    WHERE id < %(next_horizon)s AND (final OR (SELECT id FROM {CALLS} WHERE id = counted.id) IS NULL)
"""

_ADD_MISTAKE = f"""
    INSERT INTO {ArgumentMistake._meta.db_table} AS old (skill, version, parameter, rejected, needs_input, repaired)
    VALUES (%s, %s, %s, %s, %s, %s)
    ON CONFLICT (skill, version, parameter) DO UPDATE SET rejected = old.rejected + excluded.rejected,
        needs_input = old.needs_input + excluded.needs_input, repaired = old.repaired + excluded.repaired
"""


def roll_up() -> UUID:
    """Count every call that is new or has changed, and return the horizon."""
    caught_up = False
    while not caught_up:
        with transaction.atomic():
            horizon = lock_horizon()
            caught_up = _count_batch(horizon)
    return horizon.call_id


def lock_horizon() -> RollupHorizon:
    """Whatever adds to the rollups holds this lock until it commits, so that only one does so at a time."""
    return RollupHorizon.objects.select_for_update().get_or_create(id=1, defaults={"call_id": UUID(int=0)})[0]


def _count_batch(horizon: RollupHorizon) -> bool:
    """Count one batch of calls, and say whether it was the last."""
    settled = max(horizon.call_id, first_id(timezone.now() - LATENESS))
    backlog = Call.objects.filter(id__gte=horizon.call_id, id__lt=settled).order_by("id").values_list("id", flat=True)
    batch_end = backlog[BATCH:].first()
    bounds = {"horizon": horizon.call_id, "end": batch_end or _LAST_ID, "next_horizon": batch_end or settled}
    with connection.cursor() as cursor:
        # With JIT on, Postgres spends longer compiling this statement than running it.
        cursor.execute("SET LOCAL jit = off; SET LOCAL work_mem = '32MB'")
        cursor.execute(_COUNT_CHANGED_CALLS, {**bounds, "outcomes": list(OUTCOMES)})
        cursor.executemany(_ADD_MISTAKE, _mistakes(cursor.fetchall()))
        cursor.execute(_FORGET_FINAL_CALLS, bounds)
    horizon.call_id = bounds["next_horizon"]
    horizon.save()
    return batch_end is None


def _mistakes(prechecks: Sequence[tuple[str, int, str, str | None, int]]) -> list[tuple[str | int, ...]]:
    """Values for `_ADD_MISTAKE`. Prechecks are parsed here, since jsonb refuses some names that models send."""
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
    """The parameter that a path belongs to. A name that the model made up is blanked: it could quote a user."""
    return next((name for name in (path, re.split(r"[.\[]", path)[0]) if name in declared), "")
