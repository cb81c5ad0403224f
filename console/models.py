from django.db import models
from django.db.models.functions import Now


class Submission(models.Model):
    """A form that the console has received. See console/web/forms/once.py."""

    fingerprint = models.TextField(primary_key=True)
    at = models.DateTimeField(db_default=Now(), db_index=True)
    finished = models.BooleanField(default=False)
    sealed_answer = models.TextField(default="")
