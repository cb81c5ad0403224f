"""The console's components, as template tags and filters."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django import forms, template
from django.templatetags.static import static
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from agents_app.releases.dependents import Dependents
from console.shared import wording
from console.shared.access import actor
from console.web.display import labels, navigation
from console.web.forms import stale
from console.web.forms.fields import pretty
from skills_app.accounts.teams import several_teams
from skills_app.core.definition.diff import word_diff
from skills_app.core.values.names import EVERYONE, spelled_out

register = template.Library()

_JSON_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(:)?|[-+.\w]+')
# Longer JSON is not coloured, because that would slow the browser down.
_MAX_COLOURED = 50_000
_DIFF_TAGS = {"same": "span", "removed": "del", "added": "ins"}


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    sprite = static("vendor/lucide/icons.svg")
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name)


@register.inclusion_tag("components/field.html")
def field(bound: forms.BoundField) -> dict[str, Any]:
    return {"field": bound}


@register.inclusion_tag("components/form_errors.html")
def form_errors(form: forms.BaseForm) -> dict[str, Any]:
    hidden = [error for bound in form.hidden_fields() for error in bound.errors]
    return {"errors": [*form.non_field_errors(), *hidden]}


@register.simple_tag
def drawn_from(*state: Any) -> SafeString:
    return stale.state_input(*state)


@register.simple_tag
def status_badge(status: str) -> SafeString:
    label, tone = labels.STATUSES.get(status, (status, ""))
    return format_html('<span class="badge {}">{}</span>', tone, label)


@register.inclusion_tag("components/code.html")
def code_block(text: str) -> dict[str, Any]:
    return {"text": text}


@register.inclusion_tag("components/code.html")
def json_block(value: Any) -> dict[str, Any]:
    text = pretty(value)
    return {"text": _coloured(text) if len(text) <= _MAX_COLOURED else text}


def _coloured(text: str) -> SafeString:
    # Between the tokens of well-formed JSON there is only punctuation, which needs no escaping.
    def span(match: re.Match[str]) -> str:
        kind = "key" if match[2] else "string" if match[1] else "literal"
        return f'<span class="json-{kind}">{escape(match[1] or match[0])}</span>{match[2] or ""}'

    return mark_safe(_JSON_TOKEN.sub(span, text))


@register.simple_tag
def diff(before: Any, after: Any) -> SafeString:
    """Two texts, or two JSON values, with the words that differ marked."""
    old, new = ("" if side is None else side if isinstance(side, str) else pretty(side) for side in (before, after))
    pieces = ((_DIFF_TAGS[kind], _abridged(text) if kind == "same" else text) for kind, text in word_diff(old, new))
    is_text = isinstance(before, str | None) and isinstance(after, str | None)
    return format_html(
        '<div class="diff{}" tabindex="0">{}</div>',
        "" if is_text else " mono",
        format_html_join("", "<{0}>{1}</{0}>", pieces),
    )


def _abridged(text: str) -> str:
    """Cut the middle out of a long unchanged text, so that the change is visible without scrolling."""
    lines = text.split("\n")
    if len(lines) > 12:
        text = "\n".join([*lines[:4], "⋯", *lines[-4:]])
    return f"{text[:400]} ⋯ {text[-400:]}" if len(text) > 1200 else text


@register.simple_tag
def copy(text: object, shown: object = None) -> SafeString:
    return format_html(
        '<button type="button" class="copy" data-copy="{}" title="{}"><span>{}</span>{}</button>',
        text,
        _("Copy"),
        shown or text,
        icon("copy"),
    )


@register.simple_tag
def time(moment: datetime | None) -> SafeString:
    return _time(moment, "exact")


@register.simple_tag
def ago(moment: datetime | None) -> SafeString:
    return _time(moment, "ago")


def _time(moment: datetime | None, style: str) -> SafeString:
    if not moment:
        return mark_safe('<span class="muted">&ndash;</span>')
    utc = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{0}" title="{1}" data-local="{2}">{1}</time>',
        utc.isoformat(timespec="milliseconds"),
        f"{utc:%Y-%m-%d %H:%M:%S} UTC",
        style,
    )


@register.inclusion_tag("components/pager.html")
def pager(previous: str | None = None, next: str | None = None) -> dict[str, Any]:
    return {"previous": previous, "next": next}


@register.inclusion_tag("components/empty.html")
def empty_state(symbol: str, title: str, text: str = "", url: str = "", action: str = "") -> dict[str, Any]:
    return {"symbol": symbol, "title": title, "text": text, "url": url, "action": action}


@register.inclusion_tag("components/tabs.html", takes_context=True)
def skill_tabs(context: template.Context, skill: Any) -> dict[str, Any]:
    return {
        "label": _("Skill"),
        "links": navigation.tabs(context["request"], navigation.SKILL_TABS, skill.name, skill.team_id),
    }


@register.inclusion_tag("components/tabs.html", takes_context=True)
def agent_tabs(context: template.Context, agent: Any) -> dict[str, Any]:
    return {
        "label": _("Agent"),
        "links": navigation.tabs(context["request"], navigation.AGENT_TABS, agent.name, agent.team_id),
    }


@register.filter
def say(text: str) -> str:
    return wording.translate(text)


@register.filter
def percent(share: float | None) -> str:
    if share is None or isinstance(share, str):
        return "\N{EN DASH}"
    # One failure in ten thousand must not read as 100%.
    shown = min(max(share, 0.001), 0.999) if 0 < share < 1 else share
    return f"{shown * 100:.1f}".removesuffix(".0") + "%"


@register.filter
def role_name(role: str) -> object:
    return labels.ROLES.get(role, role)


@register.filter
def kind_name(kind: str) -> object:
    return labels.KINDS.get(kind, kind)


@register.filter
def executor_name(executor: str) -> object:
    return labels.EXECUTORS.get(executor, executor)


@register.filter
def audience(skill: Any) -> str:
    """Who a change to this skill reaches, as a sentence."""
    names = skill.open_to
    if EVERYONE in names and several_teams():
        names = [spelled_out(entry, skill.team_id) for entry in names]
    if EVERYONE in names:
        return _("It is open to every agent.")
    if not names:
        return _("It is open to no agent.")
    return _("It is open to %(names)s.") % {"names": listed(names)}


@register.filter
def listed(names: list[str]) -> str:
    return ", ".join(names[:8]) + (" …" if names[8:] else "")


@register.simple_tag(takes_context=True)
def read_dependents(context: template.RequestContext) -> Dependents:
    return Dependents(actor(context.request))


@register.filter
def lost_steps(skill: Any, dependents: Dependents) -> str:
    """What switching this skill off does to workflows, as a sentence. Empty if it does nothing."""
    workflows = dependents.of([skill.name])
    return _("These workflows lose a step: %(names)s.") % {"names": listed(workflows)} if workflows else ""
