"""Finding people with no check of rights, for services and commands. Pages and the API use `selectors`."""

from datetime import datetime

from django.apps import apps
from django.db.models import QuerySet

from skills_app.models import User

# The audit log gives these names to the server itself. Its other names, such as "command line", contain a space, so
# no person can take them.
RESERVED_NAMES = frozenset({"system", "guard", "ramp"})


def fold(name: str) -> str:
    """The name with differences of case removed. Postgres is not asked, as its answer depends on its locale."""
    return User.normalize_username(name).casefold()


def find_user(name: str, users: QuerySet[User] | None = None) -> User | None:
    """Case is ignored, unless two stored names differ only in case. `users` narrows the search."""
    users = User.objects.all() if users is None else users
    if user := users.filter(username=name).first():
        return user
    alike = [stored for stored in users.values_list("username", flat=True) if fold(stored) == fold(name)]
    return users.filter(username=alike[0]).first() if len(alike) == 1 else None


def user_as_of(name: str, moment: datetime) -> User | None:
    """The user who had this name at that moment. None if they were deleted, even if someone else now has the name."""
    return User.objects.filter(username=name, date_joined__lte=moment).first()


def has_logged_calls(name: str) -> bool:
    """Whether the log has calls of someone who signed in to an agent under this name.

    A call knows its person only by name, so a new user of that name could read its result, or confirm it.
    """
    return apps.get_model("agents_app", "Call").objects.filter(user=name, verified=True).exists()


def taken_names() -> set[str]:
    """The names that a new user cannot have, folded."""
    return {*RESERVED_NAMES, *map(fold, User.objects.values_list("username", flat=True))}
