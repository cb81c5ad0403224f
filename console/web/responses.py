"""Small pieces of an answer that many pages share."""

import json
from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.http import url_has_allowed_host_and_scheme

from console.shared.access import actor
from console.web.display.context import flags
from skills_app.core.values.jsontext import storable

# The names under which a context may hold the thing that its page is about.
_SUBJECTS = ("skill", "agent", "connection", "webhook", "evaluation", "replay", "improvement")


def render(
    request: HttpRequest, template: str, context: Mapping[str, Any] | None = None, status: int = 200
) -> HttpResponse:
    """Like Django's `render`, with the person's rights in the team that the page is about.

    Calls and definitions may hold half of a surrogate pair, which UTF-8 cannot encode. It is shown as an escape.
    """
    context = dict(context or {})
    if team := _team_shown(context):
        context.setdefault("may", flags(actor(request), team))
    return HttpResponse(storable(render_to_string(template, context, request)), status=status)


def _team_shown(context: Mapping[str, Any]) -> str | None:
    """The team of the thing that a page is about. The page then offers only what the person may do in that team."""
    for subject in (context[name] for name in _SUBJECTS if name in context):
        if team := getattr(getattr(subject, "skill", subject), "team_id", None):
            return str(team)
    return None


def is_htmx(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def previous_page(request: HttpRequest) -> str:
    url = request.headers.get("Referer", "")
    return url if url_has_allowed_host_and_scheme(url, {request.get_host()}) else "/"


def back(request: HttpRequest) -> HttpResponse:
    """Return to the page that sent the request, with its filters."""
    return redirect(previous_page(request))


def go_to(request: HttpRequest, to: str, *args: str) -> HttpResponse:
    """Load another whole page, even when htmx sent the request."""
    response = redirect(to, *args)
    return HttpResponse(headers={"HX-Redirect": response.url}) if is_htmx(request) else response


def reload_page() -> HttpResponse:
    """Make htmx reload the whole page, as when the job that the page was polling has ended."""
    return HttpResponse(headers={"HX-Refresh": "true"})


def with_toast(response: HttpResponse, text: str, level: str = "success") -> HttpResponse:
    """Show a message after an htmx request. Whole pages use django.contrib.messages."""
    response["HX-Trigger"] = json.dumps({"toast": {"text": str(text), "level": level}})
    return response


def expected_revision(request: HttpRequest) -> int:
    """The revision of the skill that the operator was looking at. A form without one gives 0, which is always stale."""
    return whole_number(request.POST.get("expected_revision")) or 0


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None
