from django.db import models
from django.db.models import Q

from skills_app.core.calls.vocabulary import Channel
from skills_app.models.fields import JSONText


class Call(models.Model):
    """One row of the call log. Its readable columns are masked. The real values are in `sealed`, encrypted."""

    id = models.UUIDField(primary_key=True)  # Ordered by time: see `call_log.ids`.
    at = models.DateTimeField()
    agent = models.TextField()
    skill = models.TextField()  # As the model wrote it, even if there is no such skill.
    version = models.IntegerField(null=True)  # Null when refused as unavailable, 0 for a temporary skill.
    arm = models.TextField(db_default="")  # During a rollout: live, candidate or pinned.
    is_action = models.BooleanField(db_default=False)
    channel = models.TextField(db_default="rest")  # A `Channel`.
    operator = models.TextField(db_default="")  # Who made a playground call.
    user = models.TextField(db_default="")
    verified = models.BooleanField(db_default=False)  # The user signed in. Otherwise a key's holder named them.
    conversation = models.TextField(db_default="")
    message = models.TextField(db_default="")
    tool_call_id = models.TextField(null=True)
    parent = models.UUIDField(null=True)  # The workflow's call, for a step.
    step = models.SmallIntegerField(null=True)  # Its index in the workflow's steps.
    # For a rescue by the live version, and for the candidate's retest: the candidate's first attempt.
    attempt_of = models.UUIDField(null=True)

    context_keys = JSONText(null=True)  # The paths in the call's `context`, without their values.
    raw_arguments = models.TextField(db_default="")
    arguments = models.TextField(null=True)  # JSON, kept as text so that it can be searched. So is `result`.
    precheck = JSONText(null=True)  # verdict, repairs and problems.

    status = models.TextField()
    error_code = models.TextField(db_default="")
    error = JSONText(null=True)
    fault = models.BooleanField(db_default=False)  # A timeout or server error, and not "no such order".
    raw_result = models.TextField(null=True)
    result = models.TextField(null=True)
    truncated = models.BooleanField(db_default=False)
    notes = JSONText(null=True)
    duration_ms = models.FloatField(null=True)
    deadline = models.DateTimeField(null=True)  # When the sweeper gives up on it. Null once it has ended.
    finished_at = models.DateTimeField(null=True)

    # Set once the call is held: `message`, `confirm_by`, and the `call_id` to confirm (for a workflow, the step's).
    confirmation = JSONText(null=True)
    decided_by = models.TextField(db_default="")  # Who approved or declined it.
    # A digest of the caller, skill and arguments. It joins a repeated call to the held call that it repeats.
    likeness = models.TextField(null=True)

    # For a call whose answer did not come in time. A finding and a late answer are both kept.
    open_until = models.DateTimeField(null=True)  # Until then its request is still open, and may yet be answered.
    finding = JSONText(null=True)  # What an operator found: by, happened, note and at.
    late_answer = JSONText(null=True)  # The answer that came after all: status, at, and conflict with the finding.
    presumed = models.BooleanField(db_default=False)  # The sweeper or a finding set the status, not an answer.
    disputed = models.BooleanField(db_default=False)  # Answer and finding conflict. An operator clears it.

    # What the agent's application last said of the result, and when it first said that it was bad.
    feedback_good = models.BooleanField(null=True)
    feedback_note = models.TextField(db_default="")
    complained_at = models.DateTimeField(null=True)

    key = models.TextField(null=True)  # A digest of the agent and the Idempotency-Key.
    fingerprint = models.TextField(null=True)  # Of the skill, user and arguments sent with that key.
    sealed = models.TextField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["key"], condition=Q(key__isnull=False), name="call_by_key"),
            # Identical calls are held only once. A workflow that paused at a step, and so has a duration, is exempt:
            # it has already begun to run, so it is too late to refuse it.
            models.UniqueConstraint(
                fields=["likeness"],
                condition=Q(status="awaiting_confirmation", duration_ms__isnull=True),
                name="call_held_once",
            ),
        )
        indexes = (
            models.Index(fields=["skill", "id"], name="call_by_skill"),
            models.Index(fields=["agent", "id"], name="call_by_agent"),
            models.Index(fields=["user", "id"], condition=~Q(user=""), name="call_by_user"),
            models.Index(
                fields=["conversation", "skill", "id"], condition=~Q(conversation=""), name="call_by_conversation"
            ),
            models.Index(fields=["status", "id"], condition=~Q(status="ok"), name="call_by_status"),
            models.Index(fields=["attempt_of"], condition=Q(attempt_of__isnull=False), name="call_by_first_attempt"),
            models.Index(fields=["parent"], condition=Q(parent__isnull=False), name="call_by_parent"),
            models.Index(
                fields=["skill", "finished_at"],
                condition=~Q(arm="") & Q(finished_at__isnull=False),
                name="call_in_rollout",
            ),
            models.Index(fields=["agent", "id"], condition=Q(status="ok") & ~Q(message=""), name="call_to_learn_from"),
            models.Index(fields=["likeness"], condition=Q(status="awaiting_confirmation"), name="call_by_likeness"),
            models.Index(
                fields=["skill", "complained_at"], condition=Q(complained_at__isnull=False), name="call_by_complaint"
            ),
            models.Index(fields=["id"], condition=Q(disputed=True), name="call_disputed"),
            models.Index(fields=["id"], condition=Q(sealed__isnull=False), name="call_sealed"),
        )

    def __str__(self) -> str:
        return str(self.id)

    @property
    def from_playground(self) -> bool:
        return self.channel == Channel.PLAYGROUND

    @property
    def is_rescue(self) -> bool:
        """Whether the live version ran it for an agent whose candidate had failed. Other repeats are retests."""
        return self.attempt_of is not None and self.channel != Channel.REPLAY


class Heartbeat(models.Model):
    """When the sweeper last ran. One row, which tells the console whether Celery is alive."""

    at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.at)
