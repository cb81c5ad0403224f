from django.db import models
from django.db.models import Q

from skills_app.models.fields import JSONText


class Call(models.Model):
    """One row of the call log. Everything readable here is masked; `sealed` holds what execution needs."""

    id = models.UUIDField(primary_key=True)  # Ordered by time: see `call_log.ids`.
    at = models.DateTimeField()
    agent = models.TextField()
    skill = models.TextField()  # As the model wrote it, even if there is no such skill.
    version = models.IntegerField(null=True)  # Null when refused as unavailable, 0 for a temporary skill.
    arm = models.TextField(db_default="")  # During a rollout: live, candidate or pinned.
    is_action = models.BooleanField(db_default=False)
    channel = models.TextField(db_default="rest")  # rest, batch, mcp, chat or playground.
    operator = models.TextField(db_default="")  # Who made a playground call.
    user = models.TextField(db_default="")
    conversation = models.TextField(db_default="")
    message = models.TextField(db_default="")
    tool_call_id = models.TextField(null=True)
    parent = models.UUIDField(null=True)  # The workflow's call, for a step.
    step = models.SmallIntegerField(null=True)  # Its index in the workflow's steps.

    raw_arguments = models.TextField(db_default="")
    arguments = models.TextField(null=True)  # JSON. It and `result` are read as text, to be searched.
    precheck = JSONText(null=True)  # verdict, repairs and problems.

    status = models.TextField()
    error_code = models.TextField(db_default="")
    error = JSONText(null=True)
    fault = models.BooleanField(db_default=False)  # A timeout or a server's error, unlike "no such order".
    raw_result = models.TextField(null=True)
    result = models.TextField(null=True)
    truncated = models.BooleanField(db_default=False)
    notes = JSONText(null=True)
    duration_ms = models.FloatField(null=True)
    deadline = models.DateTimeField(null=True)  # When the sweeper gives up on it. Null once it has ended.
    finished_at = models.DateTimeField(null=True)

    # Set once it has been held: message, confirm_by, and call_id, which is a step's if a step is held.
    confirmation = JSONText(null=True)
    decided_by = models.TextField(db_default="")  # Who approved or declined it.
    # A digest of who asked for what. A call that is sent again finds by it the one that still waits.
    likeness = models.TextField(null=True)

    # What is known about a call whose answer did not come in time. None of these ever overwrites another.
    open_until = models.DateTimeField(null=True)  # Until then its request is still open, and may yet be answered.
    finding = JSONText(null=True)  # What an operator found: by, happened, note and at.
    late_answer = JSONText(null=True)  # The answer that came after all: status, at, and conflict with the finding.
    presumed = models.BooleanField(db_default=False)  # The status is the sweeper's or an operator's, not an answer.
    disputed = models.BooleanField(db_default=False)  # The two conflict, and no operator has dealt with that yet.

    key = models.TextField(null=True)  # A digest of the agent and the Idempotency-Key.
    fingerprint = models.TextField(null=True)  # Of the skill, user and arguments sent with that key.
    sealed = models.TextField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["key"], condition=Q(key__isnull=False), name="call_by_key"),
            # A workflow that paused at a step has a duration. It was opened long before, so it cannot be refused.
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
            models.Index(fields=["parent"], condition=Q(parent__isnull=False), name="call_by_parent"),
            models.Index(
                fields=["skill", "finished_at"],
                condition=~Q(arm="") & Q(finished_at__isnull=False),
                name="call_in_rollout",
            ),
            models.Index(fields=["agent", "id"], condition=Q(status="ok") & ~Q(message=""), name="call_to_learn_from"),
            models.Index(fields=["likeness"], condition=Q(status="awaiting_confirmation"), name="call_by_likeness"),
            models.Index(fields=["id"], condition=Q(disputed=True), name="call_disputed"),
            models.Index(fields=["id"], condition=Q(sealed__isnull=False), name="call_sealed"),
        )

    def __str__(self) -> str:
        return str(self.id)


class Heartbeat(models.Model):
    """When the sweeper last ran. One row, which tells the console whether Celery is alive."""

    at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.at)
