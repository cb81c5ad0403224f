"""What every template can use."""

from functools import partial
from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from agents_app.snapshot.refresh import snapshots
from console.shared.access import actor
from console.web.display.navigation import menu
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may, rights, teams_where
from skills_app.accounts.teams import several_teams


def shell(request: HttpRequest) -> dict[str, Any]:
    who = actor(request)
    theme = request.COOKIES.get("theme")
    return {
        "theme": theme if theme in ("light", "dark") else "system",
        "navigation": lambda: menu(request),
        "has_agent_for_people": snapshots.current.has_agent_for_people,
        "may": flags(who),
        "several_teams": SimpleLazyObject(several_teams),
        "own_teams": SimpleLazyObject(lambda: teams_where(who, Verb.READ, Thing.TEAM)),
        "edited_teams": SimpleLazyObject(lambda: teams_where(who, Verb.CHANGE, Thing.SKILL)),
    }


def flags(who: Actor, team: str | None = None) -> dict[str, Any]:
    """The actor's rights as flags for templates, such as `{% if may.change_skill %}`.

    Without a `team`, a right in any of the actor's teams counts.
    """
    return {f"{verb.name}_{thing.name}".lower(): partial(may, who, verb, thing, team) for verb, thing in rights()}
