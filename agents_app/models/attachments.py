from django.db import models


class Attachment(models.Model):
    """A file that a call returned, or the whole of a result that was cut. Neither fits in the call's row."""

    WHOLE_RESULT = 0

    call = models.UUIDField()  # Not a foreign key, so that it puts no work or constraint on the call log.
    number = models.SmallIntegerField()  # Files count from 1.
    kind = models.TextField()  # A file's kind, or `text` for the whole result.
    type = models.TextField()
    name = models.TextField()  # Masked. The real one is in `facts`.
    size = models.IntegerField()
    playable = models.TextField()  # The type found in its content, if it is a picture or sound that a page may show.
    digest = models.TextField()  # A digest of the file's id. An upload finds the file by it.
    # A private file may hold values that the log masks. Only its agent can read it, and it is deleted when its call's
    # sealed answer is.
    private = models.BooleanField()
    facts = models.TextField()  # The file without its content, encrypted.
    content = models.BinaryField()  # Encrypted.

    class Meta:
        constraints = (models.UniqueConstraint(fields=["call", "number"], name="attachment_by_call"),)
        indexes = (
            models.Index(fields=["digest"], name="attachment_by_digest"),
            models.Index(fields=["call"], condition=models.Q(private=True), name="attachment_private"),
        )

    def __str__(self) -> str:
        return f"{self.call}/{self.number}"


class ResultReader(models.Model):
    """An agent that has been given a cut result. From then on, its lists have `read_result`."""

    agent = models.TextField(primary_key=True)

    def __str__(self) -> str:
        return self.agent
