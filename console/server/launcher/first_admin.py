"""The first admin, for whom a command acts unless it names another user."""

from contextlib import suppress

from django.core.management import CommandError

from skills_app.accounts import lookup, people
from skills_app.accounts.actor import SYSTEM
from skills_app.core.errors import Conflict
from skills_app.models import Role, User


def first_admin() -> User:
    """The oldest active admin. A new store gets one called `admin`, with no password yet."""
    if not User.objects.exists():
        with suppress(Conflict):  # another node was first
            people.create_user(SYSTEM, {"name": "admin", "role": Role.ADMIN})
    if admin := User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk").first():
        return admin
    raise CommandError("This store has no active admin.")


def find_user(name: str | None) -> User:
    admin = first_admin()
    if (user := lookup.find_user(name or admin.username)) and user.is_active:
        return user
    raise CommandError(f"No active user is called {name}. The first admin is {admin.username}.")
