from django.db import models

from skills_app.core.calls.user_tokens import NO_TOKEN


class Pair(models.Model):
    """How both versions fared with one call that a rollout's candidate had failed or refused.

    In the day after a publish, the published version has the candidate's part, and the earlier one the live one's.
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
    candidate_ok = models.BooleanField()  # At its second attempt. A precheck would only refuse again.
    at = models.DateTimeField()

    class Meta:
        indexes = (models.Index(fields=["skill", "at"], name="pair_by_skill"),)

    def __str__(self) -> str:
        return str(self.call)
