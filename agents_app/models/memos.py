from django.db import models


class Memo(models.Model):
    """A small encrypted value that all web workers share until it expires. See `agents_app.memos`."""

    key = models.TextField(primary_key=True)  # A digest of what it is about.
    agent = models.TextField()
    user = models.TextField()  # So that erasing an end user finds it.
    sealed = models.TextField()
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.key
