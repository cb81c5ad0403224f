"""Going on with a new secret key."""

from django.db import transaction

from agents_app.call_log import sweeper
from console.server.secret_key import key_check
from skills_app.changes.transaction import start_epoch
from skills_app.models import Connection


@transaction.atomic
def start_afresh() -> str:
    """Accept the present key, and say what that costs. Nothing that the old key encrypted is deleted."""
    key_check.replace()
    sweeper.expire_held()
    start_epoch()
    names = ", ".join(Connection.objects.order_by("name").values_list("name", flat=True)) or "none"
    return (
        f"The new key is accepted. Enter again the secrets of notifications, and of these connections: {names}.\n"
        "That includes a local MCP server's arguments and variables. Users will be asked to connect their accounts "
        "again.\nThe files and unmasked results of earlier calls cannot be read, and their idempotency keys are "
        "forgotten."
    )
