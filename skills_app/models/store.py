from django.db import models

MIN_RETENTION_DAYS = 7  # Idempotency keys are promised for a week, and live on their calls' rows.


class Store(models.Model):
    """The one row that says how current a snapshot is. `changes.change` keeps it."""

    revision = models.BigIntegerField(default=0)
    # The last revision that changed something other than a skill, such as a key or a connection.
    shared_stamp = models.BigIntegerField(default=0)
    # A restore starts a new epoch, after which nothing in an older snapshot can be reused.
    epoch = models.BigIntegerField(default=0)
    retention_days = models.PositiveSmallIntegerField(default=30)

    def __str__(self) -> str:
        return f"revision {self.revision}"
