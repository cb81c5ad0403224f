from django.db import models
from django.utils import timezone

from agents_app.agents.settings import AgentSettings
from skills_app.models.fields import JSONText
from skills_app.models.teams import Owned


class Agent(Owned):
    """An agent can be switched off, but never deleted or renamed. So allowlists and the log refer to it by name."""

    name = models.CharField(max_length=64, unique=True)
    data = JSONText(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)
    fetched_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    @property
    def settings(self) -> AgentSettings:
        return AgentSettings.model_validate(self.data)


class AgentKey(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="keys")
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=16)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)  # Set by a rotation or a revocation.

    def __str__(self) -> str:
        return self.prefix

    @property
    def active(self) -> bool:
        return self.expires_at is None or self.expires_at > timezone.now()


class ConnectionRate(models.Model):
    """The latest calls to a rate-limited connection, over all workers."""

    connection = models.TextField(primary_key=True)
    calls = models.JSONField()  # For each second of the last minute, as Unix time, how many calls began in it.

    def __str__(self) -> str:
        return self.connection


class RateWindow(models.Model):
    """The calls that a rate-limited agent has made this minute, over all workers."""

    agent = models.TextField(primary_key=True)
    started_at = models.DateTimeField()
    calls = models.IntegerField()

    def __str__(self) -> str:
        return self.agent


class TemporarySkill(models.Model):
    """A client-run skill that one conversation brought with it."""

    agent = models.TextField()
    conversation = models.TextField()
    name = models.TextField()
    data = JSONText()
    expires_at = models.DateTimeField(db_index=True)
    # Each temporary skill that is saved gets a higher stamp than any before it.
    stamp = models.BigIntegerField(db_index=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["agent", "conversation", "name"], name="one_temporary_skill_per_name"),
        )

    def __str__(self) -> str:
        return self.name
