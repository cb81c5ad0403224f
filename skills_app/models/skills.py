from functools import cached_property

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from skills_app.core.definition.fields import Definition
from skills_app.core.values.user_files import with_mode
from skills_app.models.fields import JSONText
from skills_app.models.teams import Owned


class Skill(Owned):
    """A name, its switch and who may call it. A skill is archived and never deleted, so its history stays."""

    name = models.CharField(max_length=64, unique=True)
    enabled = models.BooleanField(default=True)
    archived = models.BooleanField(default=False)
    allowlist = ArrayField(models.TextField(), default=list)  # Agents' names, EVERYONE, or `team:NAME`.
    # The agents that its group is granted to. Only `changes.group_access` writes it.
    group_agents = ArrayField(models.TextField(), default=list)
    live = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+")
    # What lists show: the live version, or the newest one until there is a live one.
    shown = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+")
    require_evaluation = models.BooleanField(default=False)
    revision = models.PositiveIntegerField(default=1)  # Counts its changes, for `expected_revision`.
    stamp = models.BigIntegerField(default=0, db_index=True)  # The store's revision at its last change.
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def current(self) -> "Version":
        """The same as `shown`, for code that needs it not to be None."""
        assert self.shown is not None  # It is null only inside the transaction that creates the skill.
        return self.shown

    @property
    def open_to(self) -> list[str]:
        """The entries of its allowlist, and then the agents that its group admits."""
        return list(dict.fromkeys([*self.allowlist, *self.group_agents]))

    def drafts(self) -> models.QuerySet["Version"]:
        """The versions that are newer than every version that was ever live or rolled out, oldest first."""
        released = models.Q(id=self.live_id) | models.Q(retired_at__isnull=False) | models.Q(tried_at__isnull=False)
        last = self.versions.filter(released).aggregate(number=models.Max("number", default=0))
        return self.versions.filter(number__gt=last["number"]).order_by("number")

    @property
    def waiting(self) -> "Version | None":
        """The newest draft, which the console offers to release."""
        return self.drafts().last()


class Bundle(models.Model):
    """Files that come with a version, stored once under a digest of their contents."""

    digest = models.CharField(max_length=64, primary_key=True)
    # True only for files from an actor with the right to add code. No other bundle is ever run.
    is_code = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.digest

    def contents(self) -> dict[str, bytes]:
        return {file.path: file.read() for file in self.files.order_by("path")}


class BundleFile(models.Model):
    bundle = models.ForeignKey(Bundle, models.CASCADE, related_name="files")
    path = models.TextField()
    content = models.BinaryField()
    executable = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.path

    def read(self) -> bytes:
        return with_mode(bytes(self.content), self.executable)


class Version(models.Model):
    """One immutable definition, and whether callers have had it."""

    skill = models.ForeignKey(Skill, models.PROTECT, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    label = models.TextField(blank=True)
    note = models.TextField(blank=True)
    author = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    data = JSONText()
    bundle = models.ForeignKey(Bundle, models.PROTECT, null=True, related_name="+")
    retired_at = models.DateTimeField(null=True)  # When it last stopped being the live version.
    tried_at = models.DateTimeField(null=True)  # When its last rollout began.

    # Copied from `data`, so that lists can search and filter without reading definitions.
    title = models.TextField()
    description = models.TextField()
    kind = models.TextField()
    executor = models.TextField()
    group = models.TextField(blank=True)
    core = models.BooleanField()
    tags = ArrayField(models.TextField())
    connections = ArrayField(models.TextField())
    steps = ArrayField(models.TextField())

    class Meta:
        constraints = (models.UniqueConstraint(fields=["skill", "number"], name="one_version_per_number"),)

    def __str__(self) -> str:
        return f"v{self.number}"

    @property
    def was_released(self) -> bool:
        """Whether it was live in the past, or was ever rolled out. Being live now does not count."""
        return bool(self.retired_at or self.tried_at)

    @cached_property
    def definition(self) -> Definition:
        return Definition.model_validate(self.data)
