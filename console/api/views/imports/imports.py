"""Importing and exporting skills, and changes found on upstream MCP servers."""

from __future__ import annotations

from dataclasses import asdict, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from django.http import HttpResponse
from django.urls import path
from pydantic import BaseModel, Field, Json
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents_app.sync import Options, jobs, run_import, selectors, upstream
from agents_app.sync.reports import stored_report, unpacked
from agents_app.tasks import imports as tasks
from console.api.base import PageQuery, Query, describe, form_fields, multipart, paged_in_memory, query
from console.shared import skill_files
from console.shared.access import about, actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.user_files import ENCODING_HELP
from skills_app.files.config_yaml.variables import VARIABLES_HELP
from skills_app.files.trees import from_upload

if TYPE_CHECKING:
    from agents_app.models.imports import Import


class ImportForm(Query):
    connection: str = Field("", description="What runs operations and tools. Alone, the MCP server to import from.")
    dry_run: bool = Field(False, description="Say what would change, and change nothing.")
    publish: bool = Field(False, description="Publish the versions that changed files make.")
    only: list[str] | None = Field(None, description="Import only these skills. `*` matches any text.")
    queries: list[str] = Field([], description="The POST operations and MCP tools that only read. `*` matches.")
    base_path: str | None = Field(None, description="What OpenAPI paths start with; `/` for nothing.")
    team: str = Field("", description="By default the connection's, else your only team, else `default`.")
    encoding: str = Field("", description=ENCODING_HELP)
    variables: Json[dict[str, str]] | None = Field(None, description=VARIABLES_HELP)
    partial: bool = Field(False, description="The zip holds only some of the skills that its config.yaml names.")
    background: bool = Field(False, description="Answer 202 at once, with an import to follow at `/imports/ID`.")


class ExportQuery(Query):
    team: str = Field("", description="Only this team. By default, each team whose editor you are.")


class ImportNote(BaseModel):
    source: str
    reason: str


class ImportReport(BaseModel):
    created: list[str]
    updated: list[str]
    unchanged: list[str]
    published: list[str]
    held_back: list[str] = Field(description="Skills that were to be published, and were not. See `warnings`.")
    waiting: list[str] = Field([], description="What is created, changed or published once the request is approved.")
    change_request: dict[str, int] | None = Field(None, description="Its `id`, if the import needs review.")
    skipped: list[ImportNote]
    warnings: list[ImportNote]
    agents: list[str] = Field(description="Agents created without keys.")
    connections: list[str] = Field(description="Connections created without secrets.")
    skills: list[dict[str, Any]] = Field(
        description="Each created, updated or published skill, with its `changes` by field."
    )


class ImportProgress(BaseModel):
    id: UUID
    status: Literal["previewed", "waiting", "running", "done", "failed"]
    done: int
    total: int
    report: ImportReport | None
    problem: str | None


class UpstreamChange(BaseModel):
    skill: str
    version: int
    live_version: int
    connection: str
    at: datetime


class UpstreamServer(BaseModel):
    connection: str
    skills: int
    checked_at: datetime | None
    problem: str | None
    missing: list[str] = Field(description="Skills whose tool the server no longer lists.")
    not_imported: list[str]


@about(Thing.IMPORT, write=Verb.CHANGE)
@describe(
    "POST",
    "Import skills",
    body=multipart(ImportForm, "A zip, SKILL.md, tool JSON or OpenAPI."),
    answer=ImportReport,
    details="A bad item is skipped with its reason, and the rest arrive. A skill with an `executor.py` is skipped.",
)
@api_view(["POST"])
def imports(request: Request) -> Response:
    form = ImportForm.parse(form_fields(request, lists=("only", "queries")))
    if form.background and form.dry_run:
        raise Invalid.about("background", Text("A dry run cannot go to the background."))
    if form.background and form.variables:  # Variables may be secrets, and a background import would store them.
        raise Invalid.about("background", Text("An import with variables cannot go to the background."))
    name, content = skill_files.to_import(actor(request), request.FILES.get("file"), form.connection)
    tree = replace(from_upload(name, content, form.encoding), variables=form.variables or {}, partial=form.partial)
    options = Options(
        form.connection, form.base_path, form.publish, form.only, form.queries, encoding=form.encoding, team=form.team
    )
    if not form.background:
        report = run_import(actor(request), tree, options, dry_run=form.dry_run)
        return Response(report, status=202 if report["change_request"] else 200)
    job = jobs.enqueue(actor(request), name, content, options)
    tasks.run_import.delay(str(job.id))
    return Response(_progress(job), status=202)


@about(Thing.IMPORT, write=Verb.CHANGE)
@describe("GET", "Follow an import", answer=ImportProgress)
@api_view(["GET"])
def import_progress(request: Request, import_id: UUID) -> Response:
    return Response(_progress(selectors.get_import(actor(request), import_id)))


@about(Thing.IMPORT, write=Verb.CHANGE)
@describe(
    "GET", "Export the store as a zip", query=ExportQuery, answer=bytes, details="Secrets and URLs become variables."
)
@api_view(["GET"])
def export(request: Request) -> HttpResponse:
    return skill_files.download(actor(request), query(request, ExportQuery).team)


@about(Thing.UPSTREAM, write=Verb.CHANGE)
@describe("GET", "List the MCP servers that are checked for changes", query=PageQuery, answer=UpstreamServer, many=True)
@api_view(["GET"])
def upstreams(request: Request) -> Response:
    found = map(asdict, selectors.upstream_servers(actor(request)))
    return paged_in_memory(request, found, query(request, PageQuery), "connection")


@about(Thing.UPSTREAM, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("POST", "Check an MCP server for changes now", answer=UpstreamServer)
@api_view(["POST"])
def check_upstream(request: Request, name: str) -> Response:
    return Response(asdict(upstream.check(actor(request), name)))


@about(Thing.UPSTREAM, write=Verb.CHANGE)
@describe(
    "GET", "List the unpublished versions that upstream changes made", query=PageQuery, answer=UpstreamChange, many=True
)
@api_view(["GET"])
def upstream_changes(request: Request) -> Response:
    found = map(asdict, selectors.upstream_changes(actor(request)))
    return paged_in_memory(request, found, query(request, PageQuery), "skill")


@about(Thing.UPSTREAM, read=Verb.CHANGE, write=Verb.CHANGE)
@describe("DELETE", "Dismiss an upstream change", status=204, details="Its version stays in the skill's history.")
@api_view(["DELETE"])
def upstream_change(request: Request, name: str) -> Response:
    upstream.dismiss(actor(request), name)
    return Response(status=204)


def _progress(job: Import) -> dict[str, Any]:
    state = {field: getattr(job, field) for field in ("id", "status", "done", "total")}
    return state | {"report": stored_report(job), "problem": unpacked(job.problem)}


urlpatterns = [
    path("imports", imports),
    path("imports/<uuid:import_id>", import_progress),
    path("export", export),
    path("upstreams", upstreams),
    path("upstreams/<name>/check", check_upstream),
    path("upstream-changes", upstream_changes),
    path("upstream-changes/<name>", upstream_change),
]
