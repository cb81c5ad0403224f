from django.db import models
from django.utils import timezone

from skills_app.models.fields import JSONText


class AuditRecord(models.Model):
    """One change. Names are copied, so that the record outlives what it names."""

    # No team can have this name, so only those who may read every team's records see the records that have it.
    DELETED_TEAM = "(deleted)"

    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.TextField()
    approved_by = models.TextField(db_default="", default="")  # The second person, if it needed review.
    action = models.TextField()  # Such as `skill.publish`.
    skill = models.TextField(blank=True)
    target = models.TextField(blank=True)  # The agent, connection, user or call, if any.
    # The team that may read the record. It is blank for a record about a skill, which follows the skill's present team,
    # and for one about the whole install.
    team = models.TextField(db_default="", default="")
    before = JSONText(null=True)
    after = JSONText(null=True)

    class Meta:
        indexes = (models.Index(fields=["skill", "id"], name="audit_by_skill"),)

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.skill or self.target}"
