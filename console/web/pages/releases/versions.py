"""A skill's history: what each version changed, and publishing or rolling back to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app.releases import gate, publishing
from agents_app.releases.selectors import release_warnings, version_to_review
from console.shared.access import about, actor
from console.web.display.paging import paginate
from console.web.forms.editor.comparison import compare
from console.web.forms.fields import explain
from console.web.pages.releases.replays import replay_of_version
from console.web.responses import expected_revision, render, whole_number
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.skills.selectors import get_skill, get_version, version_before, version_choices, version_history

if TYPE_CHECKING:
    from skills_app.models import Skill, Version


@about(Thing.SKILL)
def versions(request: HttpRequest, name: str) -> HttpResponse:
    who, asked = actor(request), whole_number(request.GET.get("version"))
    skill = get_skill(who, name)
    version = get_version(who, skill, asked) if asked else version_to_review(who, skill)
    against = _version_to_compare_with(who, skill, version, whole_number(request.GET.get("against")))
    context: dict[str, Any] = {
        "skill": skill,
        "page": paginate(request, version_history(who, skill), 25),
        "choices": version_choices(who, skill),
        "version": version,
        "against": against,
        "is_earlier": skill.live is not None and version.number < skill.live.number,
        "is_rollback": gate.is_rollback(skill, version),
        "warnings": [] if version == skill.live else release_warnings(who, version),
        "changes": compare(against.data, version.data) if against else [],
        "files_differ": against is not None and against.bundle_id != version.bundle_id,
    }
    return render(request, "skills/versions.html", context | replay_of_version(who, skill, version))


def _version_to_compare_with(who: Actor, skill: Skill, version: Version, asked: int | None) -> Version | None:
    """Unless one is asked for, compare with the live version, and compare the live version with the one before it."""
    if asked:
        return get_version(who, skill, asked)
    if skill.live and version != skill.live:
        return skill.live
    return version_before(who, skill, version.number)


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def publish(request: HttpRequest, name: str) -> HttpResponse:
    number = whole_number(request.POST.get("version")) or 0
    guard = request.POST.get("watch") != "false"
    try:
        skill = publishing.publish(actor(request), name, number, expected_revision(request), guard=guard)
        return _now_live(request, skill)
    except gate.Closed as refusal:
        # The rollout page can run the evaluation, and lets an admin override it.
        messages.warning(request, explain(refusal))
        return redirect(reverse("skill-rollout", args=[name], query={"version": number}))


@about(Thing.SKILL, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def roll_back(request: HttpRequest, name: str) -> HttpResponse:
    number, only = whole_number(request.POST.get("version")) or 0, request.POST.get("only")
    return _now_live(request, publishing.roll_back(actor(request), name, number, only, expected_revision(request)))


def _now_live(request: HttpRequest, skill: Skill) -> HttpResponse:
    number = skill.current.number
    messages.success(request, _("Version %(number)d is live.") % {"number": number})
    return redirect(reverse("skill-versions", args=[skill.name], query={"version": number}))


urlpatterns = [
    path("skills/<name>/versions", versions, name="skill-versions"),
    path("skills/<name>/publish", publish, name="skill-publish"),
    path("skills/<name>/rollback", roll_back, name="skill-rollback"),
]
