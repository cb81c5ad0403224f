"""The list of skills, with its switches and bulk changes."""

import json
from dataclasses import fields
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from agents_app.call_log.statistics.selectors import health
from agents_app.releases import regrouping, skill_settings
from agents_app.releases.dependents import Dependents
from console.shared.access import about, actor
from console.web.display import labels
from console.web.display.paging import paginate
from console.web.forms import choices
from console.web.forms.stale import in_turn, require_unchanged
from console.web.responses import back, expected_revision, is_htmx, render, with_toast
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.models import Skill
from skills_app.skills.search import SkillFilter
from skills_app.skills.selectors import find_skills, group_names, state_counts

_SEVERITY = {"failing": 0, "degraded": 1, "healthy": 2}


@about(Thing.SKILL)
def skills(request: HttpRequest) -> HttpResponse:
    wanted = _filter(request)
    sort = request.GET.get("sort", "")
    page = paginate(request, _ordered_names(actor(request), find_skills(actor(request), wanted), sort))
    paged = bool(page.next or page.previous)
    elsewhere = _revisions(find_skills(actor(request), wanted).exclude(name__in=page.rows)) if paged else {}
    dependents = Dependents(actor(request))
    steps = {
        step: {"workflows": dependents.of([step]), "elsewhere": step in elsewhere}
        for step in dependents.steps & {*page.rows, *elsewhere}
    }
    context = {
        "page": page,
        "rows": _rows(actor(request), page.rows),
        "wanted": wanted,
        "filtered": wanted != SkillFilter(),
        "matching": len(page.rows) + len(elsewhere) if paged else 0,
        "elsewhere": elsewhere,
        "dependents": dependents,
        "steps": json.dumps(steps),
        "sort": sort,
        "counts": state_counts(actor(request)),
        "groups": group_names(actor(request)),
        "agents": choices.agents(),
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
@in_turn
def bulk(request: HttpRequest) -> HttpResponse:
    names = _selected(request)
    if not names:
        raise Invalid(Text("Select at least one skill."))
    _change_all(request, names)
    done = ngettext("Changed %(count)d skill.", "Changed %(count)d skills.", len(names))
    messages.success(request, done % {"count": len(names)})
    return back(request)


def _selected(request: HttpRequest) -> list[str]:
    """The ticked rows and, with "All that match", the other pages' too. None may have changed since they were drawn."""
    listed = dict(entry.partition(" ")[::2] for entry in request.POST.getlist("listed"))
    names = request.POST.getlist("skill")
    for name, revision in _revisions(Skill.objects.filter(name__in=map(storable, names))).items():
        if listed.get(name) != str(revision):
            raise Conflict(Text("Someone else changed {name} in the meantime. Nothing was saved.", name=name))
    if request.POST.get("all_matching"):
        elsewhere = _revisions(find_skills(actor(request), _filter(request)).exclude(name__in=map(storable, listed)))
        require_unchanged(request, elsewhere)
        names += elsewhere
    return names


def _revisions(found: QuerySet[Skill]) -> dict[str, int]:
    return dict(found.values_list("name", "revision"))


def _change_all(request: HttpRequest, names: list[str]) -> None:
    who, agent = actor(request), request.POST.get("agent", "")
    match request.POST.get("change"):
        case "on" | "off" as state:
            skill_settings.update_skills(who, names, {"enabled": state == "on"})
        case "archive" | "restore" as state:
            skill_settings.update_skills(who, names, {"archived": state == "archive"})
        case "grant" | "revoke" if not agent:
            raise Invalid(Text("Choose an agent."))
        case "grant":
            skill_settings.set_access(who, agent, grant=names)
        case "revoke":
            skill_settings.set_access(who, agent, revoke=names)
        case "group":
            regrouping.move_skills(who, names, request.POST.get("group", "").strip())
        case _:
            raise Invalid(Text("Choose what to change."))


def _filter(request: HttpRequest) -> SkillFilter:
    return SkillFilter(**{field.name: request.GET.get(field.name, "").strip() for field in fields(SkillFilter)})


def _ordered_names(who: Actor, found: QuerySet[Skill], sort: str) -> QuerySet[Skill, str] | list[str]:
    names = found.values_list("name", flat=True)
    if sort == "updated":
        return names.order_by("-updated_at", "name")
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
    found = Skill.objects.select_related("shown", "rollout__version").defer("shown__data", "rollout__version__data")
    by_name, figures = found.in_bulk(names, field_name="name"), health(who, names)
    return [{"skill": by_name[name], "health": figures.get(name)} for name in names]


def _row(request: HttpRequest, name: str) -> HttpResponse:
    return render(
        request,
        "skills/switched.html",
        {
            "row": _rows(actor(request), [name])[0],
            "counts": state_counts(actor(request)),
            "dependents": Dependents(actor(request)),
        },
    )


urlpatterns = [
    path("skills", skills, name="skills"),
    path("skills/-/bulk", bulk, name="skills-bulk"),
    path("skills/<name>/switch", switch, name="skill-switch"),
]
