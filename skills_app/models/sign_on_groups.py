from django.db import models

from skills_app.models.people import Role, User
from skills_app.models.teams import Team


class SignOnGroup(models.Model):
    """The role that the members of one of the identity provider's groups get in one team."""

    group = models.CharField(max_length=255)
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["group", "team"], name="one_role_per_group_and_team"),)

    def __str__(self) -> str:
        return self.group


class RoleFromGroups(models.Model):
    """Says that a person's role in a team came from their groups. The role itself is stored like any other."""

    user = models.ForeignKey(User, models.CASCADE, related_name="roles_from_groups")
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    groups = models.JSONField()  # Those of the person's groups that gave a role in this team at their last sign-on.
    # The role that they would have without those groups.
    role_by_hand = models.CharField(max_length=10, choices=Role, blank=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["user", "team"], name="one_role_from_groups_per_team"),)

    def __str__(self) -> str:
        return ", ".join(self.groups)
