import uuid
from datetime import timedelta

from django.db import models
from django.utils import timezone

from skills_app.models import Connection, Skill, Version
from skills_app.models.fields import JSONText
from skills_app.models.teams import Owned


class OriginManager(models.Manager["Origin"]):
    def offers(self) -> models.QuerySet["Origin"]:
        """The upstream changes that still wait: not released, not dismissed, and newer than the live version."""
        unreleased = self.filter(offered=True, version__retired_at=None, version__tried_at=None)
        return unreleased.filter(skill__archived=False, version__number__gt=models.F("skill__live__number"))


class Origin(models.Model):
    """What a file said about a skill at one import. The next import uses it to tell what changed in the file."""

    skill = models.ForeignKey(Skill, models.CASCADE, related_name="origins")
    version = models.ForeignKey(Version, models.CASCADE, related_name="+", db_index=False)
    connection = models.TextField(blank=True)  # Two systems may use one name for different things.
    original = models.TextField()  # The name in the file, which may differ from the skill's.
    digests = models.JSONField()  # A hash of each field that the file stated.
    # What the file said, for those fields in which the version mixes it with edits made in the console.
    file_values = JSONText(default=dict)
    offered = models.BooleanField(default=False)  # Found by the upstream check, and not yet dismissed.
    created_at = models.DateTimeField(default=timezone.now)

    objects = OriginManager()

    class Meta:
        indexes = (models.Index(fields=["skill"], condition=models.Q(offered=True), name="origin_offered"),)

    def __str__(self) -> str:
        return self.original


class Upstream(models.Model):
    """What the last check of an MCP server found."""

    connection = models.OneToOneField(Connection, models.CASCADE, primary_key=True, related_name="+")
    checked_at = models.DateTimeField(default=timezone.now)
    problem = JSONText(null=True)
    tools = JSONText(null=True)  # The names that the server listed when it last answered.
    missing = JSONText(default=list)  # The skills whose tool it no longer lists.

    def __str__(self) -> str:
        return self.connection.name


class Import(Owned):
    """An upload, from its preview to its result. The file is dropped when the import ends."""

    PREVIEWED, WAITING, RUNNING, DONE, FAILED = "previewed", "waiting", "running", "done", "failed"
    # A running import that reports no progress for this long has lost its worker.
    ABANDONED_AFTER = timedelta(minutes=2)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    actor = models.TextField()
    filename = models.TextField()
    content = models.BinaryField()
    options = JSONText()
    status = models.TextField(default=PREVIEWED)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    report = JSONText(null=True)
    problem = JSONText(null=True)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.filename
