"""Counts of calls. They name no user and hold no arguments, so they can outlive the calls."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

MINUTE, HOUR, DAY, ALL_TIME = 60, 3600, 86_400, 0
ALL_SKILLS = ""


class Rollup(models.Model):
    """Counts of one version's calls that began in one hour.

    Two kinds of sum are stored too, with version 0, and by the minute as well as by the hour. The sum over all skills
    has the skill ALL_SKILLS. The sum for each pair of teams has a key from `ownership.traffic_keys` as its skill.
    """

    skill = models.TextField()
    version = models.IntegerField()
    seconds = models.SmallIntegerField()
    start = models.DateTimeField()

    ok = models.IntegerField()
    rejected = models.IntegerField()
    needs_input = models.IntegerField()
    declined = models.IntegerField()
    failed = models.IntegerField()
    unknown = models.IntegerField()
    repaired = models.IntegerField()
    latency = ArrayField(models.IntegerField())  # One count for each of `latency.EDGES_MS`.

    class Meta:
        constraints = (models.UniqueConstraint(fields=["skill", "seconds", "start", "version"], name="one_rollup"),)
        indexes = (models.Index(fields=["start"], name="rollup_by_start"),)

    def __str__(self) -> str:
        return f"{self.skill} {self.start}"


class Total(models.Model):
    """The sum of all of one version's rollups. It is stored so that reading it stays quick as they pile up."""

    skill = models.TextField()
    version = models.IntegerField()

    ok = models.BigIntegerField()
    rejected = models.BigIntegerField()
    needs_input = models.BigIntegerField()
    declined = models.BigIntegerField()
    failed = models.BigIntegerField()
    unknown = models.BigIntegerField()
    repaired = models.BigIntegerField()
    latency = ArrayField(models.BigIntegerField())

    class Meta:
        constraints = (models.UniqueConstraint(fields=["skill", "version"], name="one_total"),)

    def __str__(self) -> str:
        return f"{self.skill} {self.version}"


class Usage(models.Model):
    """What one agent used of one skill in an hour, in a day, or in all time: its calls, and the models' tokens.

    By the hour and the day, calls are summed over each team's skills, under the skill `team:NAME`. A page would
    otherwise read a row for every skill in every hour.
    """

    PURPOSES = SKILL, CHAT, EVALUATION = "skill", "chat", "evaluation"

    agent = models.TextField()  # Blank for an evaluation.
    skill = models.TextField()  # Blank for a chat, and for calls that ran no stored version.
    purpose = models.TextField()
    seconds = models.IntegerField()
    start = models.DateTimeField()

    ok = models.BigIntegerField(db_default=0)
    rejected = models.BigIntegerField(db_default=0)
    needs_input = models.BigIntegerField(db_default=0)
    declined = models.BigIntegerField(db_default=0)
    failed = models.BigIntegerField(db_default=0)
    unknown = models.BigIntegerField(db_default=0)
    # An integer, since rounding could make a sum of floats fall, and a counter must not.
    duration_us = models.BigIntegerField(db_default=0)
    tokens_in = models.BigIntegerField(db_default=0)
    tokens_out = models.BigIntegerField(db_default=0)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["seconds", "start", "agent", "skill", "purpose"], name="one_usage"),
        )

    def __str__(self) -> str:
        return f"{self.agent} {self.skill} {self.start}"


class ArgumentMistake(models.Model):
    """How often models got one parameter of one version wrong."""

    skill = models.TextField()
    version = models.IntegerField()
    parameter = models.TextField()  # Blank if no parameter is at fault: broken JSON, a rule, a made-up name.
    rejected = models.BigIntegerField()
    needs_input = models.BigIntegerField()
    repaired = models.BigIntegerField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["skill", "version", "parameter"], name="one_mistake_count"),)

    def __str__(self) -> str:
        return f"{self.skill} {self.parameter}"


class RollupHorizon(models.Model):
    """One row. Each call with a smaller id has been counted. If its outcome may change, it has a CountedCall."""

    call_id = models.UUIDField()

    def __str__(self) -> str:
        return str(self.call_id)


class CountedCall(models.Model):
    """How a call was last counted, kept while it is recent or its outcome may still change."""

    id = models.UUIDField(primary_key=True)
    status = models.TextField()
    bucket = models.SmallIntegerField(null=True)
    final = models.BooleanField()
    # The pair of teams that it was counted under. It stays the same if the skill or the agent moves.
    teams = models.TextField(db_default="default default")
    # What went into `Usage`: duration_us, tokens_in and tokens_out. Null if version 0.2.0 counted the call.
    used = ArrayField(models.BigIntegerField(), null=True)

    def __str__(self) -> str:
        return str(self.id)
