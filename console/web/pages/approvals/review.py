"""Change requests: what one would do, deciding it, and switching review on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app.releases import selectors as releases
from agents_app.releases.rollouts import RolloutPlan
from agents_app.review import requests, selectors
from agents_app.review.effects import Effect, Release
from console.shared.access import about, actor
from console.web.display import review_words
from console.web.display.paging import paginate
from console.web.forms.editor.comparison import labelled
from console.web.pages.releases.replays import replay_of_version
from console.web.responses import back, render
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.accounts.team_changes import update_team

if TYPE_CHECKING:
    from agents_app.models import ChangeRequest

EFFECTS_PER_PAGE = 20


def summary(who: Actor, asked: ChangeRequest) -> dict[str, Any]:
    """What a list shows about one change request."""
    label, tone = review_words.STATUSES[asked.status]
    return {"asked": asked, "title": review_words.title(selectors.effects_of(who, asked)), "label": label, "tone": tone}


@about(Thing.CHANGE_REQUEST)
def change_requests(request: HttpRequest) -> HttpResponse:
    page = paginate(request, selectors.find_requests(actor(request)), 25)
    return render(request, "review/list.html", {"page": page, "rows": [summary(actor(request), r) for r in page.rows]})


@about(Thing.CHANGE_REQUEST)
def change_request(request: HttpRequest, request_id: int) -> HttpResponse:
    who = actor(request)
    asked = selectors.get_request(who, request_id)
    effects, reach = selectors.effects_of(who, asked), selectors.Reach(who)
    page = paginate(request, effects, EFFECTS_PER_PAGE)
    context = summary(who, asked) | {
        "page": page,
        "count": len(effects),
        "elsewhere": len(asked.effects) - len(effects),
        "takes_away": any(effect.takes_away for effect in effects),
        "is_author": selectors.is_author(who, asked),
        "may_approve": selectors.may_approve(who, asked),
        "effects": [
            {
                "effect": effect,
                "headline": review_words.headline(effect),
                "rows": review_words.rows(effect),
                "affected": reach.of(effect) if asked.is_waiting else None,
                "releases": [_release_context(who, asked, effect, release) for release in effect.releases],
            }
            for effect in page.rows
        ],
    }
    return render(request, "review/request.html", context)


def _release_context(who: Actor, asked: ChangeRequest, effect: Effect, release: Release) -> dict[str, Any]:
    shown: dict[str, Any] = {"release": release, "changes": labelled(release.changes)}
    if stored := selectors.version_to_judge(who, asked, effect, release):
        skill, version = stored
        shown |= {"skill": skill, "version": version, "gate": releases.gate_state(who, skill, version)}
        shown |= {"warnings": releases.release_warnings(who, version), **replay_of_version(who, skill, version)}
        if may(who, Verb.CHANGE, skill):
            shown["preview"] = releases.preview_rollout(who, skill, _as_rollout_plan(effect, release))
    return shown


def _as_rollout_plan(effect: Effect, release: Release) -> RolloutPlan:
    """The release as a rollout plan, to preview who would get the version. A publish counts as a rollout to 100%."""
    rollout = next((change.after for change in effect.changes if change.field == "rollout"), None)
    if not rollout or rollout["version"] != release.version:
        return RolloutPlan(version=release.version, percent=100)
    return RolloutPlan.parse({field: rollout[field] for field in ("version", "percent", "agents", "users")})


@about(Thing.CHANGE_REQUEST, read=Verb.DECIDE, write=Verb.DECIDE)
@require_POST
def decide(request: HttpRequest, request_id: int) -> HttpResponse:
    approve = request.POST.get("approve") == "true"
    verdict = requests.Verdict.parse({"approve": approve, "note": request.POST.get("note", "").strip()})
    requests.decide(actor(request), request_id, verdict)
    messages.success(request, _("Approved. The change is applied.") if approve else _("Declined. Nothing has changed."))
    return redirect("change-request", request_id)


@about(Thing.CHANGE_REQUEST, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def withdraw(request: HttpRequest, request_id: int) -> HttpResponse:
    requests.withdraw(actor(request), request_id)
    messages.success(request, _("Withdrawn. Nothing has changed."))
    return redirect("change-request", request_id)


@about(Thing.TEAM, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def switch(request: HttpRequest, name: str) -> HttpResponse:
    required = request.POST.get("required") == "true"
    update_team(actor(request), name, {"require_review": required})
    messages.success(request, _("Review is on.") if required else _("Review is off."))
    return back(request)


urlpatterns = [
    path("approvals/changes", change_requests, name="change-requests"),
    path("approvals/changes/<int:request_id>", change_request, name="change-request"),
    path("approvals/changes/<int:request_id>/decision", decide, name="change-request-decision"),
    path("approvals/changes/<int:request_id>/withdraw", withdraw, name="change-request-withdraw"),
    path("approvals/review/<name>", switch, name="review-switch"),
]
