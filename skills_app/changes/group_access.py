"""Copies the agents that may call a group onto each of its skills, as `Skill.group_agents`.

Workers, lists and review then read who may call a skill from the skill's own row, and never ask about its group.
"""

from collections import defaultdict
from typing import Any

from django.db.models import F, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce

from skills_app.models import Group, Skill


def follow_groups(revision: int) -> None:
    """Bring the skills that were saved at this revision of the store up to date."""
    of_group = Group.objects.filter(team=OuterRef("team"), name=OuterRef("group")).values("agents")
    granted = Coalesce(Subquery(of_group), Value([], Skill._meta.get_field("group_agents")))
    behind = _with_group().filter(stamp=revision).annotate(granted=granted).exclude(group_agents=F("granted"))
    ids_by_agents = defaultdict(list)
    for skill_id, agents in behind.values_list("id", "granted"):
        ids_by_agents[tuple(agents)].append(skill_id)
    for agents, ids in ids_by_agents.items():
        Skill.objects.filter(id__in=ids).update(group_agents=list(agents))


def mark_members(team: str, group: str, revision: int) -> None:
    """After a group's agents have changed, make `follow_groups` and the workers look at its skills."""
    Skill.objects.filter(id__in=_with_group().filter(team=team, group=group).values("id")).update(stamp=revision)


def _with_group() -> QuerySet[Any]:
    """The live version names a skill's group, or else the candidate. So saving a draft opens it to nobody."""
    return Skill.objects.annotate(group=Coalesce("live__group", "rollout__version__group", "shown__group"))
