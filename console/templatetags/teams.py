"""What pages show of teams. Each tag draws nothing for someone who has only one."""

from typing import Any

from django import template

from console.shared.access import actor
from skills_app.accounts.policy import Thing, Verb, teams_where
from skills_app.core.values.names import DEFAULT_TEAM

register = template.Library()


@register.inclusion_tag("teams/choice.html", takes_context=True)
def team_choice(context: template.RequestContext, thing: str, usual: str = DEFAULT_TEAM) -> dict[str, Any]:
    """The `team` field of a form that creates something.

    `usual` is preselected. If it is empty, the field is optional.
    """
    request = context.request
    teams = teams_where(actor(request), Verb.CHANGE, Thing(thing))
    return {"teams": teams, "chosen": request.POST.get("team", usual), "optional": not usual}


@register.inclusion_tag("teams/badge.html", takes_context=True)
def team_badge(context: template.RequestContext, team: str) -> dict[str, Any]:
    return {"team": team if context["own_teams"][1:] else ""}
