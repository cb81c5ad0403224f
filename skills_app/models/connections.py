from typing import Any

from django.db import models

from skills_app import encryption
from skills_app.core.connections.unsealed import PLAIN_FIELDS, UnsealedConnection
from skills_app.models.fields import JSONText
from skills_app.models.teams import Owned


class Connection(Owned):
    """A system that skills may reach. Skills name it, and never hold its URL or secrets.

    `UnsealedConnection` defines the fields. A new one needs a column here, and nothing else in this file.
    """

    name = models.CharField(max_length=64, unique=True)
    kind = models.CharField(max_length=10)
    command = models.TextField(blank=True)
    cwd = models.TextField(blank=True)
    url = models.TextField()
    auth = models.CharField(max_length=10, default="shared", db_default="shared")
    ca_certificate = models.TextField(blank=True)
    max_concurrent = models.PositiveIntegerField(null=True)
    rate_limit = models.PositiveIntegerField(null=True)
    shared_session = models.BooleanField(default=False)
    success = models.TextField(blank=True)
    result_path = models.TextField(blank=True)
    error_path = models.TextField(blank=True)
    sealed = models.TextField()  # The headers, query, OAuth client, arguments and variables, encrypted.
    header_names = models.JSONField(default=list)
    query_names = models.JSONField(default=list)
    env_names = models.JSONField(default=list)
    oauth = JSONText(null=True)  # The OAuth client without its secret.
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def plain(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PLAIN_FIELDS}

    def public(self) -> dict[str, Any]:
        """What pages, answers and the audit log may show."""
        names = {"header_names": self.header_names, "query_names": self.query_names, "env_names": self.env_names}
        return self.plain() | names | {"oauth": self.oauth}

    def unsealed(self) -> UnsealedConnection:
        return UnsealedConnection.model_validate(self.plain() | encryption.unseal(self.sealed))
