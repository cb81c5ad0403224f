from django.db import models

from skills_app.core.values.names import DEFAULT_TEAM
from skills_app.models.people import Role, User


class Team(models.Model):
    """It owns skills, agents, connections and webhooks. Its name is its key, so a row's `team_id` is that name."""

    name = models.CharField(max_length=64, primary_key=True)
    require_review = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    """A person's role in a team. Their role in the default team is `User.role`, and has no row here."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["team", "user"], name="one_role_per_team"),
            models.CheckConstraint(condition=~models.Q(team=DEFAULT_TEAM), name="default_role_is_on_the_user"),
        )

    def __str__(self) -> str:
        return f"{self.role} of {self.team_id}"


class Owned(models.Model):
    """A row that belongs to a team."""

    team = models.ForeignKey(Team, models.PROTECT, default=DEFAULT_TEAM, db_default=DEFAULT_TEAM, related_name="+")

    class Meta:
        abstract = True
