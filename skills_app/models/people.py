from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    """Each has the rights of those before it. An admin has them in every team."""

    VIEWER = "viewer", _("Viewer")
    APPROVER = "approver", _("Approver")
    EDITOR = "editor", _("Editor")
    OWNER = "owner", _("Owner")
    ADMIN = "admin", _("Admin")


class User(AbstractUser):
    # Admin, or the role in the default team. People who first sign in through an identity provider start with none.
    role = models.CharField(max_length=10, choices=Role, blank=True, default="")
    # A new `deactivated_at` ends the user's sessions and password links. A new `link_made_at` ends the links only.
    deactivated_at = models.DateTimeField(null=True)
    link_made_at = models.DateTimeField(null=True)

    def get_session_auth_hash(self) -> str:
        of_password = super().get_session_auth_hash()
        if self.deactivated_at is None:
            return of_password
        return salted_hmac("session", f"{of_password}{self.deactivated_at.timestamp()}", algorithm="sha256").hexdigest()


class Token(models.Model):
    """A management API token. It has its user's present rights, within its own limits of team and role."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=16)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True)
    team = models.ForeignKey("Team", models.CASCADE, null=True, related_name="+")  # If set, it has no rights in others.
    # If set, the highest role that the token can have.
    role = models.CharField(max_length=10, choices=Role, blank=True, default="", db_default="")
    expires_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.prefix

    @property
    def is_limited(self) -> bool:
        return bool(self.team_id or self.role)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    def covers(self, other: "Token") -> bool:
        """Whether the other token is limited at least as much as this one, to a team and to a role."""
        own_rank, other_rank = (Role.values.index(token.role or Role.ADMIN) for token in (self, other))
        return self.team_id in (None, other.team_id) and other_rank <= own_rank
