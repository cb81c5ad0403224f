"""A logged call's file, for the pages and the management API."""

from uuid import UUID

from django.http import HttpResponse

from agents_app.call_log import files
from console.shared.downloads import download_headers
from skills_app.accounts.actor import Actor
from skills_app.core.calls.files import UNKNOWN_TYPE


def response(actor: Actor, call_id: UUID | str, number: int) -> HttpResponse:
    """Only what is truly a picture or a sound gets its type. This origin must not serve a script, SVG or HTML."""
    file, content = files.read(actor, call_id, number)
    headers = download_headers(file.name, inline=bool(file.playable))
    return HttpResponse(content, file.playable or UNKNOWN_TYPE, headers=headers)
