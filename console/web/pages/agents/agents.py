"""Agents: their keys, their settings, and the skills that they are served."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app.agents import registry as service
from agents_app.agents import selectors
from agents_app.agents.sign_in import addresses
from agents_app.releases import skill_settings
from agents_app.snapshot.resolver import Snapshot
from console.shared.access import about, actor
from console.shared.snapshot import fresh_snapshot
from console.shared.snippets import KEY, snippets
from console.web.display.paging import paginate
from console.web.forms.agent_forms import AgentSettingsForm, NewAgentForm
from console.web.forms.fields import refusals_on
from console.web.forms.shown_once import redirect_with_secret, render_with_secret
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import back, render, whole_number
from skills_app.accounts.policy import Thing, Verb
from skills_app.accounts.selectors import list_teams
from skills_app.accounts.teams import several_teams
from skills_app.connections.selectors import connection_names
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.formats import render_tool
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import list_groups


@about(Thing.AGENT, write=Verb.CHANGE)
def agents(request: HttpRequest) -> HttpResponse:
    form = NewAgentForm(request.POST or None)
    if form.is_valid():
        with refusals_on(form):
            name, description = form.cleaned_data["name"], form.cleaned_data["description"]
            key = service.create_agent(
                actor(request), name, {"description": description}, team=request.POST.get("team", "")
            )[1]
            return redirect_with_secret(request, key, "agent", name)
    page = paginate(request, selectors.agents_with_key_counts(actor(request), request.GET.get("q", "").strip()))
    skill_counts = selectors.skill_counts(actor(request), page.rows)
    rows = [(row, row.settings, skill_counts[row.name]) for row in page.rows]
    return render(request, "agents/list.html", {"page": page, "rows": rows, "form": form})


@about(Thing.AGENT)
def agent(request: HttpRequest, name: str) -> HttpResponse:
    found = selectors.get_agent(actor(request), name)
    caller = Caller(name, user=request.GET.get("user", "").strip())
    snapshot = fresh_snapshot()
    tools = snapshot.offered(caller) if found.settings.enabled else []
    page = paginate(request, tools, 20)
    keys = selectors.keys_of(actor(request), found)
    context = {
        "agent": found,
        "keys": [key for key in keys if key.active],
        "key_ids": [key.id for key in keys],
        "address": addresses.of_agent(found.name),
        "caller": caller,
        "count": len(tools),
        "withheld": _withheld_workflows(snapshot, caller),
        "page": page,
        "tools": [(tool, render_tool(tool.definition, "openai")) for tool in page.rows],
    }
    return render_with_secret(request, "agents/overview.html", context)


def _withheld_workflows(snapshot: Snapshot, caller: Caller) -> list[tuple[str, str]]:
    """The workflows that the agent may call but is not served, each with the step that is unavailable to it."""
    tools = (skill.choose(caller).tool for skill in snapshot.granted(caller.agent))
    return [(tool.name, step) for tool in tools if tool and (step := snapshot.missing_step(caller, tool))]


@about(Thing.AGENT, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
@in_turn
def rotate(request: HttpRequest, name: str) -> HttpResponse:
    # A rotation ends the older keys. Refuse it if someone has made a key since the page was drawn: it may be in use.
    keys = selectors.keys_of(actor(request), selectors.get_agent(actor(request), name))
    require_unchanged(request, [key.id for key in keys])
    overlap = whole_number(request.POST.get("overlap_s"))
    key = service.rotate_key(actor(request), name, service.DEFAULT_OVERLAP_S if overlap is None else overlap)
    return redirect_with_secret(request, key, "agent", name)


@about(Thing.AGENT, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def revoke(request: HttpRequest, name: str) -> HttpResponse:
    service.revoke_key(actor(request), name, whole_number(request.POST.get("key")) or 0)
    messages.success(request, _("The key is revoked."))
    return redirect("agent", name)


@about(Thing.AGENT, write=Verb.CHANGE)
def skills(request: HttpRequest, name: str) -> HttpResponse:
    found = selectors.get_agent(actor(request), name)
    if request.method == "POST":
        # Save only the boxes that the operator changed, so that what someone else granted meanwhile is kept.
        before, after = set(request.POST.getlist("was_granted")), set(request.POST.getlist("granted"))
        skill_settings.set_access(actor(request), name, grant=sorted(after - before), revoke=sorted(before - after))
        messages.success(request, _("Access is saved. Agents follow it at once."))
        return back(request)
    wanted = SkillFilter(q=request.GET.get("q", ""), agent=name if request.GET.get("only") else "", team=found.team_id)
    page = paginate(request, selectors.skills_to_grant(actor(request), wanted))
    groups = [group for group in list_groups(actor(request)) if name in group.agents]
    context = {"agent": found, "page": page, "wanted": wanted, "granted_groups": groups}
    return render(request, "agents/skills.html", context)


@about(Thing.AGENT, write=Verb.CHANGE)
@in_turn
def settings(request: HttpRequest, name: str) -> HttpResponse:
    found = selectors.get_agent(actor(request), name)
    teams = [team.name for team in list_teams(actor(request))] if several_teams() else []
    form = AgentSettingsForm(
        request.POST or None, found.settings, connection_names(actor(request), "openai", team=found.team_id), teams
    )
    if form.is_valid():
        with refusals_on(form):
            service.update_agent(actor(request), name, form.values())
            messages.success(request, _("%(name)s is saved.") % {"name": name})
            return redirect("agent-settings", name)
    return render(request, "agents/settings.html", {"agent": found, "form": form})


@about(Thing.AGENT)
def agent_snippets(request: HttpRequest, name: str) -> HttpResponse:
    found = selectors.get_agent(actor(request), name)
    code = snippets(fresh_snapshot(), found.name)
    return render(request, "agents/snippets.html", {"agent": found, "code": code, "key": KEY})


urlpatterns = [
    path("agents", agents, name="agents"),
    path("agents/<name>", agent, name="agent"),
    path("agents/<name>/skills", skills, name="agent-skills"),
    path("agents/<name>/settings", settings, name="agent-settings"),
    path("agents/<name>/snippets", agent_snippets, name="agent-snippets"),
    path("agents/<name>/rotate", rotate, name="agent-rotate"),
    path("agents/<name>/revoke", revoke, name="agent-revoke"),
]
