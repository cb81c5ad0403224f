"""The test button of a connection."""

from dataclasses import replace

from asgiref.sync import async_to_sync

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.connections import client
from skills_app.connections.selectors import get_connection
from skills_app.core.masking.masker import Masker
from skills_app.executors.base import Failure
from skills_app.executors.failures import quoted


def check_connection(actor: Actor, name: str) -> Failure | None:
    """Why the system cannot be used, with secrets masked, or None if it answers and accepts the credentials."""
    stored = get_connection(actor, name)
    policy.require(actor, Verb.TRY, stored)
    connection = stored.unsealed()
    try:
        async_to_sync(client.check)(connection)
    except Failure as failure:
        message = Masker((), connection.secrets).for_model(failure.error.message)
        return Failure(replace(failure.error, message=message), failure.raw and quoted(failure.raw, connection))
    return None
