"""The Import page: uploading a file, its preview and result, the export, and changes on upstream MCP servers."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.http import require_POST

from agents_app.agents.selectors import agent_names
from agents_app.releases import skill_settings
from agents_app.sync import Options, jobs, selectors, upstream
from agents_app.sync.reports import Report, stored_report, unpacked
from agents_app.tasks import imports as tasks
from console.shared import skill_files
from console.shared.access import about, actor
from console.shared.wording import translate
from console.web.forms import choices
from console.web.forms.fields import encoding_field, refusals_on
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import go_to, is_htmx, reload_page, render
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, teams_where
from skills_app.connections.selectors import connection_kinds
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.files.trees import MAX_UPLOAD_BYTES

if TYPE_CHECKING:
    from agents_app.models.imports import Import

# An import of up to this many skills runs within the request. A larger one goes to a Celery worker, and the page shows
# its progress.
_MAX_SKILLS_IN_REQUEST = 200


class UploadForm(forms.Form):
    file = forms.FileField(required=False)
    connection = forms.ChoiceField(
        label=gettext_lazy("Connection"),
        required=False,
        help_text=gettext_lazy("Needed for OpenAPI and for an MCP server."),
    )
    base_path = forms.CharField(
        label=gettext_lazy("Base path"),
        required=False,
        help_text=gettext_lazy("OpenAPI only. Leave it empty to use the document's."),
    )
    encoding = encoding_field()

    def __init__(self, who: Actor, *args: Any) -> None:
        super().__init__(*args)
        labels = {name: f"{name} ({kind.upper()})" for name, kind in connection_kinds(who, "http", "mcp").items()}
        choices.offer(self, "connection", {"": "\N{EN DASH}"} | labels)


@about(Thing.IMPORT, write=Verb.CHANGE)
def imports(request: HttpRequest) -> HttpResponse:
    who = actor(request)
    form = UploadForm(who, request.POST, request.FILES) if request.method == "POST" else UploadForm(who)
    if form.is_valid():
        with refusals_on(form):
            return go_to(request, "import", str(_preview(request, **form.cleaned_data).id))
    context = {
        "teams": teams_where(who, Verb.READ, Thing.IMPORT),
        "form": form,
        "limit": MAX_UPLOAD_BYTES >> 20,
        "offers": selectors.upstream_changes(who),
        "servers": selectors.upstream_servers(who),
        "recent": selectors.recent_imports(who, limit=8),
    }
    return render(request, "imports/start.html", context)


def _preview(request: HttpRequest, file: Any, connection: str, base_path: str, encoding: str) -> Import:
    name, content = skill_files.to_import(actor(request), file, connection)
    options = Options(connection, base_path or None, encoding=encoding, team=request.POST.get("team", ""))
    return jobs.preview(actor(request), name, content, options)


@about(Thing.IMPORT, write=Verb.CHANGE)
def one_import(request: HttpRequest, import_id: UUID) -> HttpResponse:
    job = selectors.get_import(actor(request), import_id)
    report = stored_report(job)
    if request.method == "POST":
        if not report or job.status != job.PREVIEWED:
            raise Conflict(Text("This import has already been started."))
        _confirm(request, job, report)
        return redirect("import", job.id)
    if is_htmx(request) and job.status in (job.DONE, job.FAILED):
        return reload_page()
    context = {"job": job, "report": report, "problem": unpacked(job.problem)}
    if report:
        context |= _report_sections(report) | (
            _grant_form_context(actor(request), report) if job.status == job.DONE else {}
        )
    return render(request, "imports/job.html", context)


def _confirm(request: HttpRequest, job: Import, report: Report) -> None:
    picked = {*request.POST.getlist("created"), *request.POST.getlist("updated")}
    shown = {skill["name"]: skill.get("replaces", []) for skill in report["skills"]}
    if not picked:
        raise Invalid(Text("Select at least one skill."))
    options = replace(
        Options(**job.options),
        unpicked=sorted(shown.keys() - picked),
        previewed=shown,
        queries=request.POST.getlist("query"),
        publish="publish" in request.POST,
    )
    jobs.confirm(actor(request), job, options)
    if len(shown) + len(report["unchanged"]) <= _MAX_SKILLS_IN_REQUEST:
        jobs.run(job.id)
    else:
        tasks.run_import.delay(str(job.id))


def _report_sections(report: Report) -> dict[str, Any]:
    created = [skill for skill in report["skills"] if skill["outcome"] == "created"]
    has_allowlists = any(skill["allowlist"] for skill in created)
    return {
        "created": created,
        "updated": [skill for skill in report["skills"] if skill["outcome"] != "created"],
        "unchanged": sorted(set(report["unchanged"]) - {skill["name"] for skill in report["skills"]}),
        "published": set(report["published"]),
        "has_posts": any(skill["may_be_query"] for skill in created),
        "has_allowlists": has_allowlists,
    }


def _grant_form_context(who: Actor, report: Report) -> dict[str, Any]:
    return {"ungranted": selectors.granted_to_nobody(who, report["created"]), "agents": agent_names(who)}


@about(Thing.IMPORT, write=Verb.CHANGE)
@require_POST
def grant(request: HttpRequest, import_id: UUID) -> HttpResponse:
    names, agent = request.POST.getlist("created"), request.POST.get("agent", "")
    if not names:
        raise Invalid(Text("Select at least one skill."))
    skill_settings.set_access(actor(request), agent, grant=names)
    done = ngettext(
        "%(agent)s may now call %(count)d new skill.", "%(agent)s may now call %(count)d new skills.", len(names)
    )
    messages.success(request, done % {"agent": agent, "count": len(names)})
    return redirect("import", import_id)


@about(Thing.IMPORT, write=Verb.CHANGE)
def export(request: HttpRequest) -> HttpResponse:
    return skill_files.download(actor(request), request.GET.get("team", ""))


@about(Thing.UPSTREAM, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def check_upstream(request: HttpRequest, name: str) -> HttpResponse:
    if problem := upstream.check(actor(request), name).problem:
        messages.error(request, translate(problem))
    else:
        messages.success(request, _("Checked %(name)s.") % {"name": name})
    return redirect("imports")


@about(Thing.UPSTREAM, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def dismiss(request: HttpRequest, name: str) -> HttpResponse:
    offered = {offer.skill: offer.version for offer in selectors.upstream_changes(actor(request))}
    require_unchanged(request, offered.get(name))
    upstream.dismiss(actor(request), name)
    messages.success(request, _("Dismissed. The version stays in the skill's history."))
    return redirect("imports")


urlpatterns = [
    path("imports", imports, name="imports"),
    path("imports/export", export, name="export"),
    path("imports/<uuid:import_id>", one_import, name="import"),
    path("imports/<uuid:import_id>/grant", grant, name="import-grant"),
    path("imports/upstreams/<name>/check", check_upstream, name="upstream-check"),
    path("imports/changes/<name>/dismiss", dismiss, name="upstream-dismiss"),
]
