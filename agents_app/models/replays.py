from django.db import models
from django.utils import timezone

from agents_app.models.calls import Call
from skills_app.models import Skill, Version
from skills_app.models.fields import JSONText


class Replay(models.Model):
    """A skill's recent calls, tried on two versions. It is running until it has a verdict."""

    skill = models.ForeignKey(Skill, models.PROTECT, related_name="replays")
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    baseline = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+")  # Null for a new skill.
    verdict = models.TextField(blank=True)
    # These count the calls by outcome, and by the reason why they were not run. Both are set with the verdict, and stay
    # when the calls are removed.
    counts = JSONText(default=dict)
    reasons = JSONText(default=dict)
    claimed_until = models.DateTimeField(null=True)  # After this, its worker is presumed dead.
    spent_s = models.FloatField(default=0)
    author = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"replay {self.id}"


class ReplayedCall(models.Model):
    """One logged call or test case within a replay.

    It is pending until it has an outcome. It is deleted with its call or test case.
    """

    replay = models.ForeignKey(Replay, models.CASCADE, related_name="calls")
    call = models.ForeignKey(Call, models.CASCADE, null=True, db_constraint=False, related_name="+")
    case = models.ForeignKey("TestCase", models.CASCADE, null=True, related_name="+")
    outcome = models.TextField(blank=True)
    reason = models.TextField(blank=True)
    # The rest is masked. For each version: `status`, the error's `code` and `message`, and the run's `call_id`.
    live = JSONText(null=True)
    candidate = JSONText(null=True)
    differences = JSONText(null=True)  # For each field of the result that differs: `path`, `live` and `candidate`.

    def __str__(self) -> str:
        return self.outcome

    @property
    def arguments_text(self) -> str:
        return self.call.raw_arguments if self.call else self.case.arguments_text if self.case else ""
