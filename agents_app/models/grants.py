from django.conf import settings
from django.db import models

from agents_app.models.agents import Agent
from skills_app.models import Connection


class _OfOneUser(models.Model):
    """What grants and links share. A row with no agent is an operator's, and only lists an MCP server's tools."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="%(class)ss")
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    end_user = models.TextField(db_index=True)
    # Set if the end user is a person who signed in.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    terms = models.TextField()  # A fingerprint of the connection's `grant_terms` when this was made.
    sealed = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.pk)


class UserGrant(_OfOneUser):
    """A provider's permission for one connection to act as one agent's user. `sealed` holds the tokens."""

    key = models.TextField(unique=True)  # See `Holder.key`.


class GrantLink(_OfOneUser):
    """An invitation to give a grant. `sealed` holds the link's secret, and once it is used, the PKCE verifier."""

    key = models.TextField()
    digest = models.TextField(unique=True)  # A digest of the link's secret.
    state = models.TextField(blank=True, db_index=True)  # A digest of OAuth's `state`. Empty until the link is used.
    browser = models.TextField(blank=True)  # A digest of the cookie of the browser that used it.
    expires_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["key"], condition=models.Q(state=""), name="one_unused_link"),)
