"""The test button of a connection."""

from dataclasses import replace

from asgiref.sync import async_to_sync

from skills_app.core.redaction import Redactor
from skills_app.executors import link
from skills_app.executors.base import Failure
from skills_app.services.connections import get_connection


def check_connection(name: str) -> Failure | None:
    """Why the system cannot be used, with secrets masked, or None if it answers and accepts the credentials."""
    endpoint = get_connection(name).endpoint()
    try:
        async_to_sync(link.check)(endpoint)
    except Failure as failure:
        mask = Redactor((), endpoint.secrets).for_model
        return Failure(replace(failure.error, message=mask(failure.error.message)), mask(failure.raw))
    return None
