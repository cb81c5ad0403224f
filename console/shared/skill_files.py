"""Files of skills on their way in and out, through pages and the management API alike."""

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse

from agents_app.sync import export_store, listed_tools
from skills_app.accounts.actor import Actor
from skills_app.files.trees import MAX_UPLOAD_BYTES, zipped


def to_import(actor: Actor, upload: UploadedFile | None, connection: str) -> tuple[str, bytes]:
    """The name and content of the upload, or else of the tools that the connection's MCP server lists."""
    return (str(upload.name), upload.read(MAX_UPLOAD_BYTES + 1)) if upload else listed_tools(actor, connection)


def download(actor: Actor) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="skills.zip"'}
    return HttpResponse(zipped(export_store(actor)), content_type="application/zip", headers=headers)
