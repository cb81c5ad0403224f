from django.db import models

from skills_app.core.calls.user_tokens import NO_TOKEN


class Pair(models.Model):
    """How both versions fared with one call that a rollout's candidate had failed or refused.

    Pairs are also made in the day after a publish. The published version then counts as the candidate, and the earlier
    one as live.
    """

    RUN = "run"
    """Both versions ran the call again."""
    PRECHECK = "precheck"
    """The live version checked a call that the candidate refused, and passed it or refused it in the same way."""
    UNLIKE = "unlike"
    """The live version refused it too, but for another reason, so it says nothing about the candidate."""
    NEVER_PAIRED = ("LOOP_DETECTED", "SKILL_UNAVAILABLE", *NO_TOKEN)
    """The refusals that do not come from a version's precheck."""

    call = models.UUIDField(primary_key=True)  # The candidate's first attempt.
    skill = models.TextField()
    version = models.IntegerField()  # The candidate.
    kind = models.TextField()
    live_ok = models.BooleanField()
    candidate_ok = models.BooleanField()  # Whether its second attempt worked. A refused call gets no second attempt.
    at = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=["skill", "at"], name="pair_by_skill"),)

    def __str__(self) -> str:
        return str(self.call)
