from django.db import models


class Handover(models.Model):
    """The part of a chat that its client never saw, kept while the client runs a call or a person confirms one."""

    reference = models.TextField(primary_key=True)
    at = models.DateTimeField(db_index=True)
    agent = models.TextField()
    user = models.TextField()
    sealed = models.TextField()

    def __str__(self) -> str:
        return self.reference
