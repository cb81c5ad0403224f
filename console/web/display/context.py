"""What every template can use."""

from functools import partial
from typing import Any

from django.http import HttpRequest

from agents_app.snapshot.refresh import snapshots
from console.shared.access import actor
from console.web.display.navigation import menu
from skills_app.accounts.policy import may, rights


def shell(request: HttpRequest) -> dict[str, Any]:
    who = actor(request)
    theme = request.COOKIES.get("theme")
    return {
        "theme": theme if theme in ("light", "dark") else "system",
        "navigation": lambda: menu(request),
        "has_agent_for_people": snapshots.current.has_agent_for_people,
        # For example: {% if may.change_skill %}
        "may": {f"{verb.name}_{thing.name}".lower(): partial(may, who, verb, thing) for verb, thing in rights()},
    }
