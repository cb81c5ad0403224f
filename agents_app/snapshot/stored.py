"""Reads what a snapshot is made from. It is one statement, so every part is from the same moment."""

from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.utils import timezone

from agents_app.agents.temporary_skills import LATEST_STAMP
from agents_app.models import Agent, AgentKey, ResultReader, Rollout, Watch
from skills_app.core.connections.unsealed import PLAIN_FIELDS
from skills_app.models import Connection, Group, Skill, Store, Version

Row = dict[str, Any]

_SKILLS = f"""
    SELECT skill.name, skill.enabled, skill.archived, skill.allowlist, skill.group_agents, skill.team_id, skill.live_id,
        (SELECT to_json(row) FROM (
            SELECT id, version_id, percent, agents, users FROM {Rollout._meta.db_table} WHERE skill_id = skill.id
        ) AS row) AS rollout,
        (SELECT ARRAY[id, (SELECT number FROM {Version._meta.db_table} WHERE id = earlier_id)]
            FROM {Watch._meta.db_table} WHERE skill_id = skill.id) AS watched
    FROM {Skill._meta.db_table} AS skill WHERE stamp > %(since)s
"""
# The parts that are read whole, after any write with `Scope.ANYTHING`.
_SHARED = {
    "agents": f"SELECT id, name, team_id, data FROM {Agent._meta.db_table}",
    "keys": f"""
        SELECT digest, agent_id, extract(epoch FROM expires_at) AS expires FROM {AgentKey._meta.db_table}
        WHERE expires_at IS NULL OR expires_at > %(now)s
    """,
    "connections": f"SELECT {', '.join(PLAIN_FIELDS)}, sealed FROM {Connection._meta.db_table}",
    "groups": f"SELECT name, team_id, keywords FROM {Group._meta.db_table}",
    "result_readers": f"SELECT agent FROM {ResultReader._meta.db_table}",
}


def _as_json(query: str) -> str:
    return f"(SELECT coalesce(json_agg(row), '[]') FROM ({query}) AS row)"


_SHARED_PARTS = ", ".join(f"'{name}', {_as_json(query)}" for name, query in _SHARED.items())
_READ = f"""
    SELECT revision, epoch, ({LATEST_STAMP}), {_as_json(_SKILLS)},
        CASE WHEN shared_stamp > %(since)s THEN json_build_object({_SHARED_PARTS}) END
    FROM {Store._meta.db_table}
"""


@dataclass(frozen=True)
class Changes:
    revision: int
    epoch: int
    temporary_stamp: int
    skills: list[Row]
    """Only those that were saved since."""
    shared: dict[str, list[Row]] | None
    """None if only skills have changed."""


def changes_since(revision: int) -> Changes:
    with connection.cursor() as cursor:
        cursor.execute(_READ, {"since": revision, "now": timezone.now()})
        return Changes(*cursor.fetchone())
