from django.db import models
from django.utils import timezone

from agents_app.models.evaluations import TestCase
from skills_app.models import Skill, Version
from skills_app.models.fields import JSONText


class Improvement(models.Model):
    """One attempt to find a better description than that of a skill's live version."""

    RUNNING, FINISHED, CANCELLED = "running", "finished", "cancelled"

    skill = models.ForeignKey(Skill, models.PROTECT, related_name="improvements")
    baseline = models.ForeignKey(Version, models.PROTECT, related_name="+")  # The version that was live at the start.
    connection = models.TextField()
    model = models.TextField()
    status = models.TextField(default=RUNNING)
    claimed_at = models.DateTimeField(null=True)  # Set while a worker runs a step.
    # How many questions the model has been asked. Each is counted before it is sent.
    questions = models.IntegerField(default=0)
    evidence = JSONText(null=True)  # Counts of what the drafting was shown. They hold no user's text.
    drafts = JSONText(null=True)  # Each has a `description`, and new descriptions of some `parameters`.
    scores = JSONText(null=True)  # An evaluation's summary for each draft, on the held-out cases.
    outcome = models.TextField(blank=True)
    error = models.TextField(blank=True)
    saved = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+")
    author = models.TextField()
    author_limits = models.JSONField(default=dict, db_default={})  # The limits of the author's token.
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"improvement {self.id}"


class ImprovementCase(models.Model):
    """A test case's part in a running improvement. It is deleted with the case, and when the improvement ends."""

    improvement = models.ForeignKey(Improvement, models.CASCADE, related_name="cases")
    case = models.ForeignKey(TestCase, models.CASCADE, related_name="+")
    held_out = models.BooleanField()
    # This is null until the model is asked. It then holds the answer with the live version, and for a held-out case
    # also one with each draft. It is empty if routing offers none of those versions for this message.
    answers = JSONText(null=True)

    def __str__(self) -> str:
        return f"case {self.case_id}"
