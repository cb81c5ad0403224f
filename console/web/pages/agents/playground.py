"""The playground: chat as an agent, try one skill, or replay a logged query."""

import json
from collections.abc import Iterable
from functools import partial
from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agents_app import pipeline
from agents_app.call_log import files
from agents_app.call_log.progress import progress_of
from agents_app.call_log.selectors import get_call
from agents_app.chat import playground
from agents_app.chat.loop import ModelFailed
from agents_app.chat.messages import Reply
from console.shared.access import about, actor
from console.shared.calls_json import parsed
from console.shared.snapshot import fresh_snapshot
from console.web.display.call_stages import stages
from console.web.forms.fields import explain
from console.web.forms.playground_forms import ArgumentsForm, SetupForm, typed_arguments
from console.web.responses import render, with_toast
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.masking.masker import MASK
from skills_app.core.text import Text
from skills_app.core.values import jsontext


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
def chat_page(request: HttpRequest) -> HttpResponse:
    given = request.GET.dict() | ({"conversation": ""} if "new" in request.GET else {})
    setup = SetupForm(actor(request), fresh_snapshot(), given, needs_skill=False)
    context = _setup_context(setup) | {"agent": setup.snapshot.agents.get(setup.data["agent"]), "history": "[]"}
    return render(request, "playground/chat.html", context)


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
@require_POST
def say(request: HttpRequest) -> HttpResponse:
    setup = _submitted_setup(request, needs_skill=False)
    skill, version = setup.cleaned_data["skill"], setup.cleaned_data["version"]
    typed = "" if "retry" in request.POST else request.POST.get("message", "").replace("\r\n", "\n")
    said = request.POST.get("decision") or typed
    results = zip(request.POST.getlist("tool_call_id"), request.POST.getlist("result"), strict=False)
    messages = [
        *_history(request),
        *({"role": "tool", "tool_call_id": id, "content": result} for id, result in results),
        *([{"role": "user", "content": said}] if said else []),
    ]
    # A chat stays with the end user that it began with, even if the field has changed since, because the calls that it
    # holds belong to that user.
    user = request.POST.get("chat_user", setup.cleaned_data["user"])
    if typed and user != setup.cleaned_data["user"]:
        return _not_sent(_("This chat began with another end user. Start a new chat to speak as this one."))
    fields = setup.audience() | {"user": user, "messages": messages, "versions": {skill: version} if version else {}}
    try:
        reply, failure = playground.chat(actor(request), playground.PlaygroundChat.parse(fields)), ""
        messages.append(reply.message)
    except ModelFailed as error:
        reply, failure = error.so_far, explain(error)
        if not reply.answers and (typed or "retry" in request.POST):
            return _not_sent(failure)
    context = {"said": said, "failure": failure, "chat_user": user, "history": jsontext.dumps(messages)}
    return render(request, "playground/exchange.html", _exchange_context(actor(request), reply) | context)


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
def skill_page(request: HttpRequest) -> HttpResponse:
    given, original = request.GET.dict(), None
    if replay := given.get("replay"):
        original = playground.replayable(actor(request), replay)
        given = {name: getattr(original, name) for name in ("agent", "user", "conversation", "skill")} | given
    setup = SetupForm(actor(request), fresh_snapshot(), given, needs_skill=True)
    definition = setup.definition()
    context = _setup_context(setup) | {"definition": definition, "form": ArgumentsForm(definition)}
    if original and original.skill == setup.data["skill"]:
        context |= {"original": _card(actor(request), original.id), "masked": MASK in original.raw_arguments}
    elif original and "skill" not in request.GET:
        raise Conflict(Text("{agent} is no longer allowed {name}.", agent=original.agent, name=original.skill))
    return render(request, "playground/skill.html", context)


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
@require_POST
def run(request: HttpRequest) -> HttpResponse:
    setup = _submitted_setup(request, needs_skill=True)
    arguments = request.POST.get("raw", "").strip() or typed_arguments(request.POST.dict())
    chosen = {name: setup.cleaned_data[name] for name in ("skill", "version")}
    asked = playground.PlaygroundCall.parse(setup.audience() | chosen | {"arguments": arguments})
    answer = playground.call(actor(request), asked)
    replay = request.POST.get("replay")
    context = {
        "card": _card(actor(request), answer.call_id),
        "original": _card(actor(request), replay) if replay else None,
    }
    return render(request, "playground/outcome.html", context)


@about(Thing.SKILL, read=Verb.TRY, write=Verb.TRY)
def held_call(request: HttpRequest, call_id: UUID) -> HttpResponse:
    """Show a held or long call's present state. A POST approves or declines it first."""
    refused = ""
    if request.method == "POST":
        try:
            async_to_sync(pipeline.decide)(actor(request), str(call_id), request.POST.get("approve") == "true")
        except Conflict as conflict:
            refused = explain(conflict)
    outermost = playground.outermost_call_id(actor(request), str(call_id))
    original = _card(actor(request), replay) if (replay := request.GET.get("replay")) else None
    context = {"card": _card(actor(request), outermost), "original": original}
    response = render(request, "playground/outcome.html", context)
    return with_toast(response, refused, "error") if refused else response


def _not_sent(cause: str) -> HttpResponse:
    """Show an error and leave the page as it is, so that the form keeps what was typed."""
    return with_toast(HttpResponse(status=204), cause, "error")


def _setup_context(setup: SetupForm) -> dict[str, Any]:
    kept = {name: setup.data[name] for name in ("agent", "user", "context") if setup.data[name]}
    return {"setup": setup, "kept": urlencode(kept)}


def _submitted_setup(request: HttpRequest, *, needs_skill: bool) -> SetupForm:
    setup = SetupForm(actor(request), fresh_snapshot(), request.POST.dict(), needs_skill=needs_skill)
    if not setup.is_valid():
        raise Invalid.by_field({name: [str(error) for error in errors] for name, errors in setup.errors.items()})
    # The form replaces a choice that is no longer offered. Refuse, so that no other skill runs in its place.
    if any(setup.data[name] != request.POST.get(name, "") for name in ("agent", "skill", "version")):
        raise Conflict(Text("The agent's skills have changed. Reload the page."))
    return setup


def _history(request: HttpRequest) -> list[Any]:
    history = parsed(request.POST.get("history", "[]"))
    if not isinstance(history, list):
        raise Invalid(Text("Expected a list."))
    return history


def _exchange_context(who: Actor, reply: Reply) -> dict[str, Any]:
    turns = []
    for turn in reply.turns:
        offered = playground.offered(turn)
        said = "" if turn is reply.turns[-1] and not turn.answers else turn.message["content"]
        cost = {"offered": offered, "tokens": sum(skill["tokens"] for skill in offered)}
        thought = turn.message.get("reasoning_content")
        turns.append(cost | {"said": said, "thought": thought, "cards": _cards(who, turn.answers)})
    return {"reply": reply, "resumed": _cards(who, reply.resumed), "turns": turns}


def _cards(who: Actor, answers: Iterable[pipeline.Answer]) -> list[dict[str, Any]]:
    return [_card(who, answer.call_id) for answer in answers if answer.call_id]


def _card(who: Actor, call_id: UUID | str) -> dict[str, Any]:
    row = get_call(who, call_id)
    card: dict[str, Any] = stages(row) | {"files": files.listed(who, row), "progress": progress_of(who, row)}
    sent, raw = card["sent"], card["call"]["raw_arguments"]
    # Models often send Chinese as \u escapes. The one-line summary shows the characters.
    return card | {
        "summary": jsontext.exactly(partial(json.dumps, ensure_ascii=False), sent) if isinstance(sent, dict) else raw
    }


urlpatterns = [
    path("playground", chat_page, name="playground"),
    path("playground/say", say, name="playground-say"),
    path("playground/skill", skill_page, name="playground-skill"),
    path("playground/run", run, name="playground-run"),
    path("playground/calls/<uuid:call_id>", held_call, name="playground-call"),
]
