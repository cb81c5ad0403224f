"""What pages say about a skill that the guard is watching, or that is failing."""

from typing import Any

from django import template

from agents_app.watch import selectors
from console.shared.access import actor

register = template.Library()


@register.inclusion_tag("skills/watch.html", takes_context=True)
def skill_watch(context: template.RequestContext, skill: Any) -> dict[str, Any]:
    """What the guard has to say about a skill, for the top of each of its pages."""
    who = actor(context.request)
    return {
        "skill": skill,
        "may": context["may"],
        "failing": next(iter(selectors.failing_skills(who, skill)), None),
        "watch": selectors.open_watch(who, skill),
        "rollback": selectors.recent_rollback(who, skill),
    }
