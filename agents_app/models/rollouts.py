from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from skills_app.models import Skill, Version


class Rollout(models.Model):
    """A candidate version that is served to some subjects. The row is deleted when the rollout ends."""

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
    picked_less = models.BooleanField(db_default=False)  # The candidate is called less often, so the ramp waits.
    picked_less_at = models.DateTimeField(null=True)  # When that was first found, and announced.
    picks_read_until = models.DateTimeField(db_default=Now())
    started_at = models.DateTimeField(default=timezone.now)
    percent_since = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.version} at {self.percent}%"
