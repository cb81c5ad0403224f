from django.db import models


class LongCall(models.Model):
    """A call that goes on in the background. The row exists from its hand-over to a runner until it ends or is held."""

    call = models.UUIDField(primary_key=True)  # Not a foreign key, so that it puts no constraint on the call log.
    turn = models.UUIDField()  # New at each hand-over. A workflow is handed over again after each held step.
    # A runner owns the call for as long as it holds the advisory lock with this number.
    runner = models.IntegerField(null=True)
    checkpoint = models.TextField()  # What another runner needs to take the call over, encrypted.
    # How many were saved, so that a delayed write cannot undo a later one.
    checkpoints = models.IntegerField(db_default=0)
    cancelling = models.BooleanField(db_default=False)

    # The latest report of progress. Its message is masked.
    done = models.FloatField(null=True)
    total = models.FloatField(null=True)
    message = models.TextField(db_default="")
    updated_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.call)
