from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from skills_app.core.values import jsontext
from skills_app.models import Skill, Version
from skills_app.models.fields import JSONText


class TestCase(models.Model):
    """A user's message, and what an agent should do about it."""

    agent = models.TextField()
    message = models.TextField()
    skill = models.TextField(blank=True, db_index=True)  # Empty when no skill should be called.
    arguments = JSONText(null=True)
    user = models.TextField(blank=True)  # This user's versions of the other skills are the ones on offer.
    call_id = models.UUIDField(null=True)  # The call that it was made from, which may since be deleted.
    digest = models.CharField(max_length=64, unique=True)  # A digest of the agent and the message.
    author = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.message

    @property
    def arguments_text(self) -> str:
        return jsontext.dumps(self.arguments) if self.arguments else ""


class Evaluation(models.Model):
    """Two versions of one skill on the same test cases."""

    RUNNING, FINISHED, CANCELLED = "running", "finished", "cancelled"

    skill = models.ForeignKey(Skill, models.PROTECT, related_name="evaluations")
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    baseline = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+")  # Null for a new skill.
    connection = models.TextField(blank=True)  # Empty when routing alone is evaluated.
    model = models.TextField(blank=True)
    replay = models.ForeignKey("Replay", models.PROTECT, null=True, related_name="evaluations")
    status = models.TextField(default=RUNNING)
    verdict = models.TextField(blank=True)
    summary = JSONText(null=True)
    author = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"evaluation {self.id}"


class Trial(models.Model):
    """One test case within one evaluation. It is pending until it has an outcome.

    It copies the case as it stood then, so that a report stays as it was when the case is edited or deleted.
    """

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="trials")
    case = models.ForeignKey(TestCase, models.SET_NULL, null=True, related_name="trials")
    agent = models.TextField(default="")
    message = models.TextField(default="")
    user = models.TextField(blank=True, default="")
    call_id = models.UUIDField(null=True)
    expected = models.TextField(blank=True)
    expected_arguments = JSONText(null=True)
    claimed_at = models.DateTimeField(null=True)
    outcome = models.TextField(blank=True)
    baseline = JSONText(null=True)
    candidate = JSONText(null=True)

    class Meta:
        indexes = (models.Index(fields=["evaluation", "id"], condition=Q(outcome=""), name="trial_pending"),)

    def __str__(self) -> str:
        return self.outcome

    @classmethod
    def of(cls, case: TestCase, evaluation: Evaluation | None = None) -> Self:
        copied = {name: getattr(case, name) for name in ("agent", "message", "user", "call_id")}
        return cls(evaluation=evaluation, case=case, expected=case.skill, expected_arguments=case.arguments, **copied)

    @property
    def arguments_text(self) -> str:
        return jsontext.dumps(self.expected_arguments) if self.expected_arguments else ""
