import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone


class Erasure(models.Model):
    """Records that an end user was erased, without their id. After a restore, it is used to erase them again."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    at = models.DateTimeField(default=timezone.now)
    digest = models.TextField()  # A digest of the user's id, made with the secret key.
    key_mark = models.TextField()  # Shows which secret key that was. Under any other, the digest matches no id.
    agent = models.TextField(blank=True)  # Empty for every agent.
    # These calls are listed by id, since they have no user id to find them by.
    calls_without_user = ArrayField(models.UUIDField(), default=list)

    def __str__(self) -> str:
        return str(self.id)
