"""One-time links with which a person chooses a password. There is no default password."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse
from django.utils.encoding import force_bytes
from django.utils.http import urlsafe_base64_encode

if TYPE_CHECKING:
    from skills_app.models import User


class LinkTokens(PasswordResetTokenGenerator):
    """Django voids a link when the password changes. A newer link or a deactivation voids it too."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        moments = (moment.timestamp() for moment in (user.deactivated_at, user.link_made_at) if moment)
        return super()._make_hash_value(user, timestamp) + " ".join(map(str, moments))


link_tokens = LinkTokens()


def password_link(user: User) -> str:
    key = [urlsafe_base64_encode(force_bytes(user.pk)), link_tokens.make_token(user)]
    return settings.PUBLIC_URL + reverse("set-password", args=key)
