from django.db import models


class Embedding(models.Model):
    """The vector of one text of a definition. Users' messages are never stored here."""

    digest = models.CharField(max_length=32, primary_key=True)  # A digest of the model's name and the text.
    vector = models.BinaryField()  # Little-endian float32.

    def __str__(self) -> str:
        return self.digest
