"""Going on with a new secret key."""

from django.db import transaction

from agents_app.call_log import sweeper
from console.server.secret_key import key_check
from skills_app.changes.transaction import start_epoch
from skills_app.models import Connection


@transaction.atomic
def start_afresh() -> str:
    """Accept the present key, and say which secrets must be entered again. The old ones are not deleted."""
    key_check.replace()
    sweeper.expire_held()
    start_epoch()
    names = ", ".join(Connection.objects.order_by("name").values_list("name", flat=True)) or "none"
    return f"The new key is accepted. Enter again the secrets of notifications, and of these connections: {names}."
