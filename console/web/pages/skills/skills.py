"""The list of skills, with its switches and bulk changes."""

from __future__ import annotations

import json
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from agents_app.agents.selectors import agent_names
from agents_app.call_log.statistics.selectors import health
from agents_app.releases import regrouping, skill_settings
from agents_app.releases.dependents import Dependents
from console.shared.access import about, actor
from console.web.display import labels
from console.web.display.paging import paginate
from console.web.forms.stale import require_unchanged
from console.web.responses import back, expected_revision, is_htmx, render, whole_number, with_toast
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.skills.listing import find_names, find_revisions, listed_skills
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import group_names, state_counts
from skills_app.skills.sharing import as_shared, find_shared

if TYPE_CHECKING:
    from django.db.models import QuerySet

    from skills_app.models import Skill

SHOWN_SHARED = 25
_SEVERITY = {"failing": 0, "degraded": 1, "healthy": 2}


@about(Thing.SKILL)
def skills(request: HttpRequest) -> HttpResponse:
    who, wanted = actor(request), _filter(request)
    sort = request.GET.get("sort", "")
    page = paginate(request, _ordered_names(who, wanted, sort))
    paged = bool(page.next or page.previous)
    # The matching skills on the other pages, which "All that match" selects too.
    elsewhere = find_revisions(who, wanted, without=page.rows) if paged else {}
    dependents = Dependents(who)
    steps = {
        step: {"workflows": dependents.of([step]), "elsewhere": step in elsewhere}
        for step in dependents.steps & {*page.rows, *elsewhere}
    }
    # Other teams' shared skills can be searched but not filtered, so they show only on an unfiltered first page.
    is_plain_search = wanted == SkillFilter(q=wanted.q) and not page.previous
    shared = [as_shared(row) for row in find_shared(who, wanted.q)[: SHOWN_SHARED + 1]] if is_plain_search else []
    context = {
        "shared": shared[:SHOWN_SHARED],
        "more_shared": len(shared) > SHOWN_SHARED,
        "page": page,
        "rows": _rows(who, page.rows),
        "wanted": wanted,
        "filtered": wanted != SkillFilter(),
        "matching": len(page.rows) + len(elsewhere) if paged else 0,
        "elsewhere": elsewhere,
        "dependents": dependents,
        "steps": json.dumps(steps),
        "sort": sort,
        "counts": state_counts(actor(request)),
        "groups": group_names(actor(request)),
        "agents": agent_names(who),
        "executors": labels.EXECUTORS,
    }
    return render(request, "skills/list.html", context)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def switch(request: HttpRequest, name: str) -> HttpResponse:
    enabled = request.POST.get("enabled") == "true"
    try:
        skill_settings.update_skill(actor(request), name, {"enabled": enabled}, expected_revision(request))
    except Conflict:
        if not is_htmx(request):
            raise
        text = _(
            "Someone else changed %(name)s in the meantime. This is how it is now; switch it again if you mean to."
        )
        return with_toast(_row(request, name), text % {"name": name}, "warning")
    text = _("%(name)s is on.") if enabled else _("%(name)s is off. No agent can see or call it.")
    if is_htmx(request):
        return with_toast(_row(request, name), text % {"name": name})
    messages.success(request, text % {"name": name})
    return back(request)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def bulk(request: HttpRequest) -> HttpResponse:
    revisions = _selected(request)
    if not revisions:
        raise Invalid(Text("Select at least one skill."))
    _change_all(request, revisions)
    done = ngettext("Changed %(count)d skill.", "Changed %(count)d skills.", len(revisions))
    messages.success(request, done % {"count": len(revisions)})
    return back(request)


def _selected(request: HttpRequest) -> dict[str, int]:
    """Each selected skill, with the revision that it had when the page was drawn.

    "All that match" adds the skills on the other pages, for which the form carries one digest of all their revisions.
    """
    listed = dict(entry.partition(" ")[::2] for entry in request.POST.getlist("listed"))
    revisions = {name: whole_number(listed.get(name)) or 0 for name in request.POST.getlist("skill")}
    if request.POST.get("all_matching"):
        elsewhere = find_revisions(actor(request), _filter(request), without=listed)
        require_unchanged(request, elsewhere)
        return elsewhere | revisions
    return revisions


def _change_all(request: HttpRequest, revisions: dict[str, int]) -> None:
    who, agent = actor(request), request.POST.get("agent", "")
    names = list(revisions)
    match request.POST.get("change"):
        case "on" | "off" as state:
            skill_settings.update_skills(who, names, {"enabled": state == "on"}, revisions)
        case "archive" | "restore" as state:
            skill_settings.update_skills(who, names, {"archived": state == "archive"}, revisions)
        case "grant" | "revoke" if not agent:
            raise Invalid(Text("Choose an agent."))
        case "grant":
            skill_settings.set_access(who, agent, grant=names, expected=revisions)
        case "revoke":
            skill_settings.set_access(who, agent, revoke=names, expected=revisions)
        case "group":
            regrouping.move_skills(who, names, request.POST.get("group", ""), revisions)
        case _:
            raise Invalid(Text("Choose what to change."))


def _filter(request: HttpRequest) -> SkillFilter:
    return SkillFilter(**{field.name: request.GET.get(field.name, "").strip() for field in fields(SkillFilter)})


def _ordered_names(who: Actor, wanted: SkillFilter, sort: str) -> QuerySet[Skill, str] | list[str]:
    names = find_names(who, wanted, last_changed_first=sort == "updated")
    if sort not in ("health", "calls"):
        return names
    figures = health(who)
    if sort == "calls":
        ranks: dict[str, Any] = {name: -seen.calls for name, seen in figures.items()}
    else:
        ranks = {
            name: (_SEVERITY[seen.state], -seen.unsuccessful / (seen.calls or 1)) for name, seen in figures.items()
        }
    return [*sorted(filter(ranks.__contains__, names), key=ranks.__getitem__), *(n for n in names if n not in ranks)]


def _rows(who: Actor, names: list[str]) -> list[dict[str, Any]]:
    figures = health(who, names)
    return [{"skill": skill, "health": figures.get(skill.name)} for skill in listed_skills(who, names)]


def _row(request: HttpRequest, name: str) -> HttpResponse:
    who = actor(request)
    context = {"row": _rows(who, [name])[0], "counts": state_counts(who), "dependents": Dependents(who)}
    return render(request, "skills/switched.html", context)


urlpatterns = [
    path("skills", skills, name="skills"),
    path("skills/-/bulk", bulk, name="skills-bulk"),
    path("skills/<name>/switch", switch, name="skill-switch"),
]
