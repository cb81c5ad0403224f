"""Lookups with no check of rights, for services and tasks. Pages and the API use `selectors`."""

from django.db.models import QuerySet

from agents_app.models.evaluations import TestCase
from skills_app.accounts.ownership import belonging_to
from skills_app.connections.lookup import get_connection
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.models import Connection, Skill


def cases_of_team(team: str) -> QuerySet[TestCase]:
    """A case belongs to its agent's team. A skill is tested only on its own team's, since reports quote them."""
    return TestCase.objects.filter(belonging_to([team], TestCase))


def model_connection(skill: Skill, name: str) -> UnsealedConnection:
    """It must be the skill's own team's. Since the work was started, another team may have taken over the name."""
    return get_connection(name, Connection.objects.filter(team=skill.team_id)).unsealed()
