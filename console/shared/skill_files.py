"""Uploading and downloading files of skills, for both the pages and the management API."""

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpResponse

from agents_app.sync import export_store, listed_tools
from agents_app.sync.folder.download import changed_files
from agents_app.sync.folder.selectors import get_folder
from skills_app.accounts.actor import Actor
from skills_app.files.found import Files
from skills_app.files.trees import MAX_UPLOAD_BYTES, zipped


def to_import(actor: Actor, upload: UploadedFile | None, connection: str) -> tuple[str, bytes]:
    """The name and content of the upload, or else of the tools that the connection's MCP server lists."""
    return (str(upload.name), upload.read(MAX_UPLOAD_BYTES + 1)) if upload else listed_tools(actor, connection)


def download(actor: Actor, team: str = "") -> HttpResponse:
    return _as_zip("skills.zip", export_store(actor, team))


def download_changes(actor: Actor, folder_id: int) -> HttpResponse:
    return _as_zip("changed-files.zip", changed_files(actor, get_folder(actor, folder_id)))


def _as_zip(name: str, files: Files) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(zipped(files), content_type="application/zip", headers=headers)
