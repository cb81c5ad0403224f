"""A folder that was applied from git: its drift, and the files that would end it."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from agents_app.sync.folder import selectors
from console.shared import skill_files
from console.shared.access import about, actor
from console.web.responses import render
from skills_app.accounts.policy import Thing

MAX_SHOWN = 200


@about(Thing.IMPORT)
def folder(request: HttpRequest, folder_id: int) -> HttpResponse:
    found = selectors.get_folder(actor(request), folder_id)
    drift = selectors.folder_drift(actor(request), found)
    context = {"folder": found, "drifts": drift[:MAX_SHOWN], "more": len(drift[MAX_SHOWN:])}
    return render(request, "folders/folder.html", context)


@about(Thing.IMPORT)
def changed_files(request: HttpRequest, folder_id: int) -> HttpResponse:
    return skill_files.download_changes(actor(request), folder_id)


urlpatterns = [
    path("folders/<int:folder_id>", folder, name="folder"),
    path("folders/<int:folder_id>/changed-files", changed_files, name="folder-changes"),
]
