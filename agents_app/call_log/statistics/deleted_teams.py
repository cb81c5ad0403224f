"""Takes a deleted team's name off the figures that are summed by team, so that a new team of that name has none.

They are added to the figures of `(deleted)`. The teams whose agents or skills took part still see those calls.
"""

from typing import Any

from django.db import connection

from agents_app.call_log.statistics.rollups import ADD_COUNTS, SUMS_OF_ROLLUPS, lock_horizon
from agents_app.models.rollups import CountedCall, Rollup, Usage
from skills_app.accounts.ownership import traffic_keys
from skills_app.core.statistics.figures import COUNTS, OUTCOMES
from skills_app.core.values.names import TEAM_PREFIX
from skills_app.models import AuditRecord

_USAGE_AMOUNTS = (*OUTCOMES, "duration_us", "tokens_in", "tokens_out")


def _renamed(traffic_key: str) -> str:
    return f"array_to_string(array_replace(string_to_array({traffic_key}, ' '), %(team)s, %(deleted)s), ' ')"


_MOVE_TRAFFIC = f"""
    WITH moved AS (DELETE FROM {Rollup._meta.db_table} WHERE skill = ANY(%(keys)s) RETURNING *)
    INSERT INTO {Rollup._meta.db_table} AS old (skill, version, seconds, start, {", ".join(COUNTS)}, latency)
    SELECT {_renamed("skill")}, version, seconds, start, {SUMS_OF_ROLLUPS} FROM moved GROUP BY 1, 2, 3, 4
    ON CONFLICT (skill, seconds, start, version) DO UPDATE SET {ADD_COUNTS}
"""
_MOVE_USAGE = f"""
    WITH moved AS (DELETE FROM {Usage._meta.db_table} WHERE skill = '{TEAM_PREFIX}' || %(team)s RETURNING *)
    INSERT INTO {Usage._meta.db_table} AS old (skill, agent, purpose, seconds, start, {", ".join(_USAGE_AMOUNTS)})
    SELECT '{TEAM_PREFIX}' || %(deleted)s, agent, purpose, seconds, start, {", ".join(_USAGE_AMOUNTS)} FROM moved
    ON CONFLICT (seconds, start, agent, skill, purpose)
    DO UPDATE SET {", ".join(f"{name} = old.{name} + excluded.{name}" for name in _USAGE_AMOUNTS)}
"""
# If a call's outcome changes later, it is counted again under the teams that are noted here.
_MOVE_COUNTED_CALLS = f"UPDATE {CountedCall._meta.db_table} SET teams = {_renamed('teams')} WHERE teams = ANY(%(keys)s)"


def disown_figures(team: str) -> None:
    """Call this in the transaction that deletes the team, while the team still exists."""
    lock_horizon()
    names: dict[str, Any] = {"team": team, "deleted": AuditRecord.DELETED_TEAM, "keys": traffic_keys([team])}
    with connection.cursor() as cursor:
        for statement in (_MOVE_TRAFFIC, _MOVE_USAGE, _MOVE_COUNTED_CALLS):
            cursor.execute(statement, names)
