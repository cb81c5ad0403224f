"""Planning and applying a folder, and the drift of the folders that were applied."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from django.http import HttpResponse
from django.urls import path
from pydantic import BaseModel, Field, Json
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.sync.folder import selectors
from agents_app.sync.folder.identity import Checkout
from agents_app.sync.folder.plan import Choices
from agents_app.sync.folder.running import apply_folder, plan_folder
from console.api.base import PageQuery, Query, describe, form_fields, multipart, paged, query, uploaded_file
from console.shared import skill_files
from console.shared.access import about, actor
from console.shared.review import WaitingRequest, with_waiting_request
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.values.user_files import ENCODING_HELP
from skills_app.files.config_yaml.variables import VARIABLES_HELP
from skills_app.files.trees import MAX_UPLOAD_BYTES, Tree, from_upload

if TYPE_CHECKING:
    from agents_app.models import Folder


class FolderForm(Checkout, Query):
    variables: Json[dict[str, str]] | None = Field(None, description=VARIABLES_HELP)
    prune: bool = Field(False, description="Archive the skills that this folder made and no longer has.")
    force: bool = Field(False, description="Undo drift too.")
    drafts: bool = Field(False, description="Only save new versions and test cases, so that they can be evaluated.")
    encoding: str = Field("", description=ENCODING_HELP)


class PlannedChange(BaseModel):
    kind: str
    name: str
    action: Literal["create", "update", "archive", "delete"]
    summary: str
    release: dict[str, Any] | None = Field(description="The `version` to evaluate first, and whether it is `saved`.")
    fields: list[dict[str, Any]] = Field(description="Each with `field`, `before`, `after` and `overwrites`.")
    affects: dict[str, Any] = Field(description="`agents`, `gaining`, `losing`, `skills`, `workflows` and `calls`.")


class Drift(BaseModel):
    kind: str
    name: str
    fields: list[dict[str, Any]] = Field(description="Each with `field`, `folder` and `store`.")
    cause: dict[str, str] | None = Field(description="From the audit log: `by`, `action` and `at`.")


class FolderPlan(BaseModel):
    folder: str
    commit: str
    differs: bool = Field(description="Whether there is any change, drift or skill that has left.")
    changes: list[PlannedChange]
    drift: list[Drift] = Field(description="What will still differ afterwards.")
    left: list[str] = Field(description="The skills that `prune` would archive.")
    unchanged_skills: int
    agents_without_keys: list[str]
    warnings: list[dict[str, str]]
    blockers: list[str] = Field(description="Why an apply would be refused now, such as the evaluation gate.")
    needs_review: bool


class AppliedFolder(FolderPlan):
    change_request: WaitingRequest | None


class KnownFolder(BaseModel):
    id: int
    name: str
    commit: str
    applied_by: str
    applied_at: datetime


class FolderWithDrift(KnownFolder):
    drift: list[Drift]


_UPLOAD = multipart(FolderForm, "A zip of the folder.", required=["file"])


@about(Thing.IMPORT, write=Verb.CHANGE)
@describe("POST", "Plan a folder", body=_UPLOAD, answer=FolderPlan, details="It changes nothing.")
@api_view(["POST"])
def plan(request: Request) -> Response:
    return Response(plan_folder(actor(request), *_uploaded_folder(request)))


@about(Thing.IMPORT, write=Verb.CHANGE)
@describe("POST", "Apply a folder", body=_UPLOAD, answer=AppliedFolder, details="It makes every change, or none.")
@api_view(["POST"])
def apply(request: Request) -> Response:
    report = with_waiting_request(apply_folder(actor(request), *_uploaded_folder(request)))
    return Response(report, status=202 if report["change_request"] else 200)


@about(Thing.IMPORT)
@describe("GET", "List the folders that were applied", query=PageQuery, answer=KnownFolder, many=True)
@api_view(["GET"])
def folders(request: Request) -> Response:
    return paged(request, selectors.list_folders(actor(request)), _show, query(request, PageQuery), "id")


@about(Thing.IMPORT)
@describe("GET", "Get a folder, with its drift", answer=FolderWithDrift)
@api_view(["GET"])
def folder(request: Request, folder_id: int) -> Response:
    found = selectors.get_folder(actor(request), folder_id)
    return Response(_show(found) | {"drift": selectors.folder_drift(actor(request), found)})


@about(Thing.IMPORT)
@describe("GET", "Download the files that would end a folder's drift", answer=bytes)
@api_view(["GET"])
def changed_files(request: Request, folder_id: int) -> HttpResponse:
    return skill_files.download_changes(actor(request), folder_id)


def _uploaded_folder(request: Request) -> tuple[Tree, Checkout, Choices]:
    form = FolderForm.parse(form_fields(request))
    upload = uploaded_file(request)
    tree = from_upload(str(upload.name), upload.read(MAX_UPLOAD_BYTES + 1), form.encoding)
    checkout = Checkout.parse(form.model_dump(include=set(Checkout.model_fields)))
    return replace(tree, variables=form.variables or {}), checkout, Choices(form.prune, form.force, form.drafts)


def _show(found: Folder) -> dict[str, Any]:
    return {field: getattr(found, field) for field in KnownFolder.model_fields}


urlpatterns = [
    path("plan", plan),
    path("apply", apply),
    path("folders", folders),
    path("folders/<int:folder_id>", folder),
    path("folders/<int:folder_id>/changed-files", changed_files),
]
