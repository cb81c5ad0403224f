from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from skills_app.models.fields import JSONText


class ChangeRequest(models.Model):
    """A change set that waits for a second person. Once closed, it is kept for as long as calls are."""

    WAITING, APPROVED, DECLINED, WITHDRAWN, STALE = "waiting", "approved", "declined", "withdrawn", "stale"

    status = models.CharField(max_length=10, default=WAITING)
    author = models.TextField()
    author_kind = models.TextField()
    author_limits = models.JSONField(default=dict, db_default={})  # The limits of the author's token.
    created_at = models.DateTimeField(default=timezone.now)
    teams = ArrayField(models.TextField())  # The teams that must review it.
    change_set = models.TextField()  # Encrypted, and emptied when the request closes.
    effects = JSONText()  # What the reviewer is shown, as `Effect`s.
    subjects = ArrayField(models.TextField())  # The things that it changes. It goes stale if anything else changes one.
    closed_by = models.TextField(blank=True)
    closed_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)

    class Meta:
        indexes = (models.Index(fields=["id"], condition=models.Q(status="waiting"), name="waiting_change_requests"),)

    def __str__(self) -> str:
        return f"#{self.id}"

    @property
    def is_waiting(self) -> bool:
        return self.status == self.WAITING
