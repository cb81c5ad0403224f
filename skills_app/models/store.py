from django.db import models

MIN_RETENTION_DAYS = 7  # Idempotency keys last a week, and are stored on their calls' rows.


class Store(models.Model):
    """A single row. Every write raises its revision, which workers compare with their snapshot's."""

    revision = models.BigIntegerField(default=0)
    # The revision of the last write that may have changed more than skills, such as a key or a connection.
    shared_stamp = models.BigIntegerField(default=0)
    # A restore starts a new epoch, after which nothing in an older snapshot can be reused.
    epoch = models.BigIntegerField(default=0)
    retention_days = models.PositiveSmallIntegerField(default=30)

    def __str__(self) -> str:
        return f"revision {self.revision}"
