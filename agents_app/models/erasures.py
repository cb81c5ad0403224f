import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone


class Erasure(models.Model):
    """That an end user was erased, without their id. A restore uses it to erase them from the backup's data too."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    at = models.DateTimeField(default=timezone.now)
    digest = models.TextField()  # Of the user's id, keyed with the secret key.
    agent = models.TextField(blank=True)  # Empty for every agent.
    calls_without_user = ArrayField(models.UUIDField(), default=list)  # The digest cannot find these again.

    def __str__(self) -> str:
        return str(self.id)
