from django.conf import settings
from django.db import models

from agents_app.models.agents import Agent


class SignIn(models.Model):
    """A person's consent for one client to use one agent in their name. It lasts while its tokens are replaced."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="sign_ins")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="sign_ins")
    client = models.ForeignKey("oauth2_provider.Application", models.CASCADE, related_name="sign_ins")
    redirect_uri = models.TextField()
    token_family = models.UUIDField(unique=True)  # Every refresh token of this sign-in has it.
    created_at = models.DateTimeField(auto_now_add=True)
    refreshed_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()  # Disconnecting moves it into the past.

    def __str__(self) -> str:
        return str(self.token_family)


class NewClientCount(models.Model):
    """How many clients one network address has introduced in one minute, over all workers."""

    address = models.TextField()
    minute = models.DateTimeField()
    count = models.IntegerField(default=0)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["address", "minute"], name="one_client_count_per_minute"),)

    def __str__(self) -> str:
        return self.address
