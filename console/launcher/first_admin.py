"""The first admin, and the one-time links that stand in for a default password."""

from contextlib import suppress

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.core.management import CommandError
from django.urls import reverse
from django.utils.encoding import force_bytes
from django.utils.http import urlsafe_base64_encode

from skills_app.core.errors import Conflict
from skills_app.models import Role, User
from skills_app.services import people


def first_admin() -> User:
    """The oldest active admin. A new store gets one called `admin`, with no password yet."""
    if not User.objects.exists():
        with suppress(Conflict):  # another node was first
            people.create_user("system", {"name": "admin", "role": Role.ADMIN})
    if admin := User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk").first():
        return admin
    raise CommandError("This store has no active admin.")


def find_user(name: str | None) -> User:
    admin = first_admin()
    if user := User.objects.filter(username=name or admin.username, is_active=True).first():
        return user
    raise CommandError(f"No active user is called {name}. The first admin is {admin.username}.")


def password_link(user: User) -> str:
    key = [urlsafe_base64_encode(force_bytes(user.pk)), default_token_generator.make_token(user)]
    return settings.PUBLIC_URL + reverse("set-password", args=key)
