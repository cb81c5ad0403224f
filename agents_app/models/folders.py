from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from skills_app.models.fields import JSONText


class Folder(models.Model):
    """A folder that has been applied to this store."""

    name = models.TextField()  # What pages and plans call it.
    marks = models.JSONField()  # How it is recognised again. See `sync.folder.identity`.
    teams = ArrayField(models.TextField())  # The teams of the things in it. Only a member of them all can see it.
    commit = models.TextField(blank=True)
    config_path = models.TextField()
    sealed_config = models.TextField()  # Its config.yaml with the variables left as written, encrypted.
    revision = models.PositiveIntegerField(default=0)
    applied_by = models.TextField()
    applied_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Managed(models.Model):
    """What a folder said about one thing when it was last applied. Secrets are here only as keyed fingerprints."""

    folder = models.ForeignKey(Folder, models.CASCADE, related_name="managed", db_index=False)
    kind = models.TextField()  # Such as `skill` or `connection`.
    name = models.TextField()
    values = JSONText()
    made = models.BooleanField(default=False)  # The folder created it, and so may prune it.
    source = models.TextField(blank=True)  # The file that defines a skill or a test case.
    release = JSONText(null=True)  # See `sync.folder.releases.Release`.
    content = JSONText(null=True)  # The folder's definition of a skill. The console may have edited it since.
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["folder", "kind", "name"], name="managed_once_by_a_folder"),)
        indexes = (models.Index(fields=["kind", "name"], name="managed_by_name"),)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"
