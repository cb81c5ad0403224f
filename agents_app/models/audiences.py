from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models


class Audience(models.Model):
    """A sample of the subjects who were offered some versions, or who called one. It holds keyed digests, not ids."""

    key = models.TextField(primary_key=True)  # A digest of the next five fields.
    versions = ArrayField(models.BigIntegerField())  # Their ids. The skills of a whole list share one row.
    called = models.BooleanField()
    rollout = models.BigIntegerField(null=True)  # Its id. The row outlives the rollout.
    percent = models.PositiveSmallIntegerField(null=True)
    arm = models.TextField()

    digests = ArrayField(models.BigIntegerField())  # Of every such subject whose digest is below the ceiling.
    ceiling = models.BigIntegerField()
    updated_at = models.DateTimeField()

    class Meta:
        indexes = (
            GinIndex(fields=["versions"], name="audience_by_version"),
            models.Index(fields=["rollout"], condition=models.Q(rollout__isnull=False), name="audience_by_rollout"),
        )

    def __str__(self) -> str:
        return self.key
