import uuid
from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from skills_app.models.fields import JSONText
from skills_app.models.teams import Owned


class Webhook(Owned):
    """Where notifications go. A chat service's URL is itself a secret, so only its host is in the clear."""

    name = models.CharField(max_length=64, unique=True)
    format = models.TextField()
    language = models.TextField()
    events = ArrayField(models.TextField())
    enabled = models.BooleanField(default=True)
    host = models.TextField()
    sealed = models.TextField()  # The URL and the signing secret, encrypted.
    created_at = models.DateTimeField(default=timezone.now)
    listening_since = models.DateTimeField(default=timezone.now)  # When it was last switched on or given more events.
    # Nothing is sent before this time, to keep to the service's rate limit.
    quiet_until = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Delivery(models.Model):
    """One event for one webhook: the outbox while it is pending, and the delivery log afterwards."""

    PENDING, DELIVERED, FAILED = "pending", "delivered", "failed"

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries", db_index=False)
    message_id = models.UUIDField(default=uuid.uuid4)
    event = models.TextField()
    data = JSONText()
    status = models.TextField(default=PENDING)
    attempts = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    due_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["webhook", "message_id"], name="one_delivery_per_message"),)
        indexes = (models.Index(fields=["due_at"], condition=Q(status="pending"), name="delivery_due"),)

    def __str__(self) -> str:
        return f"{self.event} {self.message_id}"

    @property
    def next_attempt_at(self) -> datetime | None:
        return max(self.due_at, self.webhook.quiet_until) if self.status == self.PENDING else None
