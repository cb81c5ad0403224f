"""What pages say about things that are managed from git."""

from typing import Any

from django import template
from django.utils.translation import gettext as _

from agents_app.sync.folder import selectors
from agents_app.sync.folder.identity import short_commit
from console.shared.access import actor
from console.shared.wording import translate
from skills_app.core.text import Text, shortened
from skills_app.core.values import jsontext

register = template.Library()
register.filter(short_commit)


@register.inclusion_tag("folders/mark.html", takes_context=True)
def managed_from_git(context: template.RequestContext, kind: str, name: str, team: str = "") -> dict[str, Any]:
    """The note at the top of a page that says which folder manages the thing. For a group, give its `team` too."""
    return {"mark": selectors.mark_of(actor(context.request), kind, f"{team}/{name}" if team else name)}


@register.simple_tag(takes_context=True)
def skills_from_git(context: template.RequestContext, rows: Any) -> dict[str, list[str]]:
    """Says which of these rows' skills are `managed` from git, and which have `drifted`. `rows` may be a single row."""
    rows = rows if isinstance(rows, list) else [rows]
    managed = selectors.managed_skills(actor(context.request), [row["skill"].name for row in rows])
    return {"managed": list(managed), "drifted": [name for name in managed if managed[name]]}


@register.simple_tag(takes_context=True)
def applied_folders(context: template.RequestContext) -> list[Any]:
    return list(selectors.list_folders(actor(context.request)))


@register.filter
def drifted_value(value: Any) -> str:
    if isinstance(value, Text):
        return translate(value)
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = ", ".join(value)
    return "\N{EN DASH}" if value in (None, "") else shortened(jsontext.as_text(value), 300)


@register.filter
def thing_name(kind: str) -> str:
    names = {"skill": _("Skill"), "agent": _("Agent"), "connection": _("Connection"), "group": _("Group")}
    return (names | {"team": _("Team"), "test case": _("Test case")})[kind]
