from django.contrib.postgres.fields import ArrayField
from django.db import models

from skills_app.models.teams import Owned


class Group(Owned):
    """A domain's keywords and agents. Its skills are those of its team that name it, with or without this row."""

    name = models.CharField(max_length=100)
    description = models.TextField(blank=True)
    keywords = ArrayField(models.TextField(), default=list)
    agents = ArrayField(models.TextField(), default=list)  # They may call whichever skills are in it.

    class Meta:
        constraints = (models.UniqueConstraint(fields=["team", "name"], name="one_group_per_name"),)

    def __str__(self) -> str:
        return self.name
