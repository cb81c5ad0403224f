"""A logged call's file, for the pages and the management API."""

from uuid import UUID

from django.http import HttpResponse

from agents_app.call_log import files
from console.shared.downloads import download_headers
from skills_app.accounts.actor import Actor
from skills_app.core.calls.files import UNKNOWN_TYPE


def response(actor: Actor, call_id: UUID | str, number: int) -> HttpResponse:
    """A file is served with its own type only if its content really is a picture or a sound.

    Anything else is a plain download, because the console's origin must never serve a script, SVG or HTML.
    """
    file, content = files.read(actor, call_id, number)
    headers = download_headers(file.name, inline=bool(file.playable))
    return HttpResponse(content, file.playable or UNKNOWN_TYPE, headers=headers)
