from django.db import models


class Pair(models.Model):
    """How both versions fared with one call that a rollout's candidate had failed or refused."""

    RUN, PRECHECK = "run", "precheck"

    call = models.UUIDField(primary_key=True)  # The candidate's first attempt.
    skill = models.TextField()
    version = models.IntegerField()  # The candidate.
    kind = models.TextField()  # Whether both versions ran it, or only checked its arguments.
    live_ok = models.BooleanField()
    candidate_ok = models.BooleanField()  # At its second attempt. A precheck would only refuse again.
    rescued = models.BooleanField()  # Whether the agent got the live version's answer.
    at = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=["skill", "at"], name="pair_by_skill"),)

    def __str__(self) -> str:
        return str(self.call)
