"""Finding test cases with no check of rights, for services and tasks. Pages and the API use `selectors`."""

from django.db.models import QuerySet

from agents_app.models.evaluations import TestCase
from skills_app.accounts.ownership import belonging_to


def cases_of_team(team: str) -> QuerySet[TestCase]:
    """A case belongs to its agent's team. A skill is tested only on its own team's, since reports quote them."""
    return TestCase.objects.filter(belonging_to([team], TestCase))
