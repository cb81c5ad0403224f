from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models


class Audience(models.Model):
    """A sample of the subjects who were offered some versions, or who called one. It holds keyed digests, not ids."""

    key = models.TextField(primary_key=True)  # A digest of the next five fields.
    versions = ArrayField(models.BigIntegerField())  # The versions' ids. All the skills of a whole list share one row.
    called = models.BooleanField()
    # The rollout's id. It is no foreign key, since this row outlives the rollout.
    rollout = models.BigIntegerField(null=True)
    percent = models.PositiveSmallIntegerField(null=True)
    arm = models.TextField()

    digests = ArrayField(models.BigIntegerField())  # The digest of each of those subjects, if it is below the ceiling.
    ceiling = models.BigIntegerField()
    updated_at = models.DateTimeField()

    class Meta:
        indexes = (
            GinIndex(fields=["versions"], name="audience_by_version"),
            models.Index(fields=["rollout"], condition=models.Q(rollout__isnull=False), name="audience_by_rollout"),
        )

    def __str__(self) -> str:
        return self.key
