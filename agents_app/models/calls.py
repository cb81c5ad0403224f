from django.db import models

from agents_app.models.payloads import Precheck, RawText
from skills_app.core.calls.vocabulary import Channel
from skills_app.models.fields import JSONText


class Call(models.Model):
    """One row of the call log. Its readable columns are masked. The real values are in `sealed`, encrypted.

    The table is partitioned, as `call_log.tables` describes. Its indexes belong to the partitions, so they are in the
    migration `partitioned_log` and not here. A column that most calls leave null takes no room.
    """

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
    # If this row is the live version's rescue or the candidate's retest, the id of the candidate's first attempt.
    attempt_of = models.UUIDField(null=True)

    context_keys = JSONText(null=True)  # The paths in the call's `context`, without their values.
    raw_arguments = RawText(db_default="")
    raw_arguments_form = models.SmallIntegerField(null=True)
    arguments = models.TextField(null=True)  # JSON, kept as text so that it can be searched. So is `result`.
    precheck = Precheck(null=True)  # verdict, repairs and problems.

    status = models.TextField()
    error_code = models.TextField(db_default="")
    error = JSONText(null=True)
    fault = models.BooleanField(db_default=False)  # A timeout or server error, and not "no such order".
    raw_result = RawText(null=True)
    raw_result_form = models.SmallIntegerField(null=True)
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

    # These are for a call whose answer did not come in time. It can have both a finding and a late answer.
    open_until = models.DateTimeField(null=True)  # Until then its request is still open, and may yet be answered.
    finding = JSONText(null=True)  # What an operator found: by, happened, note and at.
    late_answer = JSONText(null=True)  # The answer that came after all: status, at, and conflict with the finding.
    # The status came from the sweeper or a finding, and not from an answer.
    presumed = models.BooleanField(db_default=False)
    disputed = models.BooleanField(db_default=False)  # Answer and finding conflict. An operator clears it.

    # What the agent's application last said of the result, and when it first said that it was bad.
    feedback_good = models.BooleanField(null=True)
    feedback_note = models.TextField(db_default="")
    complained_at = models.DateTimeField(null=True)

    trace_id = models.UUIDField(null=True)  # A trace id has 16 bytes, as a UUID does.
    tokens_in = models.IntegerField(null=True)  # What a model read and wrote for this call.
    tokens_out = models.IntegerField(null=True)

    sealed = models.TextField(null=True)

    def __str__(self) -> str:
        return str(self.id)

    @property
    def from_playground(self) -> bool:
        return self.channel == Channel.PLAYGROUND

    @property
    def is_rescue(self) -> bool:
        """Whether the live version ran it for an agent whose candidate had failed. Other repeats are retests."""
        return self.attempt_of is not None and self.channel != Channel.REPLAY


class CallKey(models.Model):
    """An Idempotency-Key that is in use. No index spans the log's partitions, so this table keeps each key unique."""

    key = models.UUIDField(primary_key=True)  # A digest of the agent and the key.
    fingerprint = models.UUIDField()  # A digest of the skill, user and arguments sent with it.
    call = models.UUIDField()  # If there is no such call, the key is free.

    class Meta:
        indexes = (models.Index(fields=["call"], name="key_by_call"),)

    def __str__(self) -> str:
        return str(self.call)


class Heartbeat(models.Model):
    """When the sweeper last ran. One row, which tells the console whether Celery is alive."""

    at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.at)
