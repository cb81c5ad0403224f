from django.contrib.postgres.fields import ArrayField
from django.db import models


class Group(models.Model):
    """A domain's trigger keywords. Its skills are those whose definition names it, with or without this row."""

    name = models.CharField(max_length=100, unique=True)
    description = models.TextField(blank=True)
    keywords = ArrayField(models.TextField(), default=list)

    def __str__(self) -> str:
        return self.name
