from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from skills_app.models import Skill, Version


class Rollout(models.Model):
    """A candidate version served to some subjects. The row goes when the rollout ends."""

    skill = models.OneToOneField(Skill, models.CASCADE, related_name="rollout")
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    percent = models.PositiveSmallIntegerField()
    agents = ArrayField(models.TextField(), default=list)  # Always on the candidate, as are `users`.
    users = ArrayField(models.TextField(), default=list)
    guard = models.BooleanField(default=True)
    ramp = models.JSONField(null=True)
    overridden = models.BooleanField(default=False)  # An admin let it past the evaluation gate.
    watch = models.JSONField(default=dict)  # The guard's evidence and the ramp's progress.
    watched_until = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(default=timezone.now)
    percent_since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.version} at {self.percent}%"
