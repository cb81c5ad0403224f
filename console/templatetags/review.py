"""What other pages say about review."""

from typing import Any

from django import template

from agents_app.review import selectors
from console.shared.access import actor
from skills_app.accounts.policy import Thing

register = template.Library()


@register.inclusion_tag("review/waiting.html", takes_context=True)
def waiting_changes(context: template.RequestContext, thing: str, name: str) -> dict[str, Any]:
    return {"waiting": selectors.waiting_for(actor(context.request), Thing(thing), name)}


@register.simple_tag(takes_context=True)
def under_review(context: template.RequestContext, team: str = "") -> bool:
    """Whether this team requires review. Without one, whether any of the reader's teams does."""
    reviewed = selectors.reviewed_teams(actor(context.request))
    return team in reviewed if team else bool(reviewed)


@register.simple_tag(takes_context=True)
def has_one_reviewer(context: template.RequestContext, team: Any) -> bool:
    return selectors.reviewer_count(actor(context.request), team) < 2
