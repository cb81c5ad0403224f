"""Copies the agents that may call a group onto each of its skills, as `Skill.group_agents`.

Workers, lists and review then read who may call a skill from the skill's own row, and never ask about its group.
Every write passes through here, so it is plain SQL, which the ORM would take longer to build than Postgres to run.
"""

from django.apps import apps
from django.db import connection

from skills_app.models import Group, Skill, Version

_SKILLS, _VERSIONS = Skill._meta.db_table, Version._meta.db_table
_ROLLOUTS = apps.get_model("agents_app.Rollout")._meta.db_table  # This app cannot import agents_app.

# A skill is in the group that its live version names, or its candidate if no version is live.
# So saving a draft in another group never opens a live skill to the agents of that group.
_GROUP = f"""
    SELECT "group" FROM {_VERSIONS}
    WHERE id = coalesce(skill.live_id, (SELECT version_id FROM {_ROLLOUTS} WHERE skill_id = skill.id), skill.shown_id)
"""
_AGENTS = f"""
    coalesce((SELECT agents FROM {Group._meta.db_table} WHERE team_id = skill.team_id AND name = ({_GROUP})), '{{}}')
"""
_FOLLOW = f"UPDATE {_SKILLS} AS skill SET group_agents = {_AGENTS} WHERE stamp = %s AND group_agents <> {_AGENTS}"
_MARK = f"UPDATE {_SKILLS} AS skill SET stamp = %s WHERE team_id = %s AND ({_GROUP}) = %s"


def follow_groups(revision: int) -> None:
    """Bring the skills that were saved at this revision of the store up to date."""
    with connection.cursor() as cursor:
        cursor.execute(_FOLLOW, [revision])


def mark_members(team: str, group: str, revision: int) -> None:
    """After a group's agents have changed, make `follow_groups` and the workers look at its skills."""
    with connection.cursor() as cursor:
        cursor.execute(_MARK, [revision, team, group])
