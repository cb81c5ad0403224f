"""Replays: the verdict that other pages show beside a version, and the page with each difference."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from agents_app.evaluations.replay import selectors, wording
from agents_app.releases.selectors import gate_state
from agents_app.tasks.replays import current_replay, start_replay
from console.shared.access import about, actor
from console.web.responses import is_htmx, reload_page, render, whole_number
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb

if TYPE_CHECKING:
    from agents_app.models import Replay
    from skills_app.models import Skill, Version

TONES = {"broken": "bad", "changed": "warn", "same": "good"}


def replay_of_version(who: Actor, skill: Skill, version: Version) -> dict[str, Any]:
    """The context of `replays/beside_version.html`. It starts a replay if one is due."""
    return verdict_context(who, None if version == skill.live else current_replay(who, skill, version))


def verdict_context(who: Actor, replay: Replay | None) -> dict[str, Any]:
    """The context of `replays/verdict.html`."""
    if replay is None:
        return {}
    return {
        "replay": replay,
        "replay_tone": TONES.get(replay.verdict, ""),
        "replay_summary": wording.summary(replay),
        "replay_progress": None if replay.verdict else selectors.progress(who, replay),
        "replay_closes_gate": replay.verdict == "broken" and gate_state(who, replay.skill, replay.version).closed,
        "not_replayed": wording.not_replayed(replay),
    }


@about(Thing.EVALUATION)
def replay_page(request: HttpRequest, replay_id: int) -> HttpResponse:
    who = actor(request)
    replay = selectors.get_replay(who, replay_id)
    context = verdict_context(who, replay)
    if not is_htmx(request):
        return render(request, "replays/replay.html", context | {"calls": selectors.differing_calls(who, replay)})
    on_own_page = "own_page" in request.GET
    if on_own_page and replay.verdict:
        return reload_page()
    return render(request, "replays/verdict.html", context | {"own_page": on_own_page})


@about(Thing.EVALUATION, read=Verb.CHANGE, write=Verb.CHANGE)
@require_POST
def start(request: HttpRequest, name: str) -> HttpResponse:
    number = whole_number(request.POST.get("version")) or 0
    return redirect("replay", start_replay(actor(request), name, {"version": number}).id)


urlpatterns = [
    path("skills/<name>/replays", start, name="replay-start"),
    path("replays/<int:replay_id>", replay_page, name="replay"),
]
