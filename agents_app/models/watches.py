from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from skills_app.models import Skill, Version


class Watch(models.Model):
    """A published version that has not yet had a successful call. The row is deleted then, or after a day."""

    LASTS = timedelta(days=1)

    skill = models.OneToOneField(Skill, models.CASCADE, related_name="watch")
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    earlier = models.ForeignKey(Version, models.PROTECT, related_name="+")  # What was live before it.
    started_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.version} after {self.earlier}"

    @property
    def ends_at(self) -> datetime:
        return self.started_at + self.LASTS


class Alert(models.Model):
    """Records that a skill is failing. The row stays after it recovers, so that a relapse can be recognised."""

    skill = models.OneToOneField(Skill, models.CASCADE, related_name="alert")
    version = models.IntegerField()
    error = models.TextField()  # The most common error, without any end user's data.
    since = models.DateTimeField()
    seen_at = models.DateTimeField()  # The last failure that kept it failing.
    recovered_at = models.DateTimeField(null=True)
    relapses = models.SmallIntegerField(default=0)

    def __str__(self) -> str:
        return f"v{self.version}: {self.error}"
