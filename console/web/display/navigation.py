"""The menu and the tabs. Each shows only what the user's role can open."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from django.http import HttpRequest
from django.urls import resolve, reverse
from django.utils.encoding import escape_uri_path
from django.utils.translation import gettext_lazy as _

from agents_app.call_log.selectors import held_count
from agents_app.review.selectors import waiting_count
from console.shared.access import Rule, actor, rule_of
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb, may
from skills_app.accounts.teams import several_teams

Entry = tuple[str, object, str]
"""The name of a URL, the link's label, and its icon."""

MENU: list[tuple[object, list[Entry]]] = [
    ("", [("overview", _("Overview"), "overview")]),
    (
        _("Build"),
        [
            ("skills", _("Skills"), "skill"),
            ("groups", _("Groups"), "group"),
            ("imports", _("Import"), "upload"),
            ("playground", _("Playground"), "play"),
        ],
    ),
    (
        _("Serve"),
        [
            ("agents", _("Agents"), "agent"),
            ("connections", _("Connections"), "connection"),
            ("routing", _("Routing"), "routing"),
        ],
    ),
    (
        _("Monitor"),
        [
            ("calls", _("Calls"), "call"),
            ("approvals", _("Approvals"), "approval"),
            ("evaluations", _("Evaluations"), "test"),
            ("notifications", _("Notifications"), "bell"),
        ],
    ),
    (
        _("Administer"),
        [
            ("people", _("People"), "people"),
            ("teams", _("Teams"), "group"),
            ("tokens", _("Tokens"), "key"),
            ("audit", _("Audit log"), "history"),
            ("retention", _("Retention"), "database"),
            ("api-docs", _("API reference"), "book"),
        ],
    ),
]

SKILL_TABS: list[Entry] = [
    ("skill", _("Overview"), ""),
    ("skill-edit", _("Edit"), ""),
    ("skill-versions", _("Versions"), ""),
    ("skill-rollout", _("Rollout"), ""),
    ("skill-access", _("Access"), ""),
    ("skill-tests", _("Tests"), ""),
    ("skill-why", _("Why not used?"), ""),
]

AGENT_TABS: list[Entry] = [
    ("agent", _("Overview"), ""),
    ("agent-skills", _("Access"), ""),
    ("agent-settings", _("Settings"), ""),
]


@dataclass
class Link:
    url: str
    label: object
    icon: str
    current: bool = False
    count: int | None = None


def menu(request: HttpRequest) -> list[tuple[object, list[Link]]]:
    hidden = () if several_teams() else ("teams",)
    groups = [(title, _links(request, (each for each in entries if each[0] not in hidden))) for title, entries in MENU]
    everything = [link for _title, links in groups for link in links]
    _mark_current(request, everything)
    approvals = reverse("approvals")
    for link in everything:
        if link.url == approvals:
            link.count = inbox_count(request)
    return [(title, links) for title, links in groups if links]


def landing(user: object, wanted: str = "/") -> str:
    """Where someone goes on signing in. Unless they wanted another page, an approver starts at the inbox."""
    who = Actor.of(user)
    only_decides = may(who, Verb.DECIDE, Thing.CALL) and not may(who, Verb.CHANGE, Thing.SKILL)
    return reverse("approvals") if wanted == "/" and only_decides else wanted


def inbox_count(request: HttpRequest) -> int:
    """The calls and the changes that wait for a person."""
    return held_count(actor(request)) + waiting_count(actor(request))


def tabs(request: HttpRequest, entries: Iterable[Entry], name: str, team: str) -> list[Link]:
    links = _links(request, entries, name, team=team)
    _mark_current(request, links)
    return links


def _links(request: HttpRequest, entries: Iterable[Entry], *args: str, team: str | None = None) -> list[Link]:
    links = []
    for name, label, icon in entries:
        url, rule = _address_and_rule(name, args)
        if rule and rule.lets(actor(request), team=team):
            links.append(Link(url, label, icon))
    return links


@lru_cache(maxsize=1024)
def _address_and_rule(name: str, args: tuple[str, ...]) -> tuple[str, Rule | None]:
    url = reverse(name, args=args)
    return url, rule_of(resolve(url).func)


def _mark_current(request: HttpRequest, links: list[Link]) -> None:
    path = escape_uri_path(request.path)
    around = [link for link in links if path == link.url or path.startswith(f"{link.url}/")]
    if around:
        max(around, key=lambda link: len(link.url)).current = True
