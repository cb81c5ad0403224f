"""Trying a message, the skills that are easily confused, and why one skill is not used."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse
from django.utils.translation import gettext_lazy as _

from agents_app.agents.selectors import agent_names, get_agent
from agents_app.routing import selectors
from agents_app.routing.index.documents import MAX_EXAMPLE_CHARS
from agents_app.routing.index.tiers import MOST_CORE, Tier
from agents_app.routing.selection import inspection
from agents_app.routing.selection.inspection import Inspection, TriedMessage
from agents_app.routing.selection.why import Gate
from agents_app.snapshot.resolver import Snapshot
from console.shared.access import about, actor
from console.shared.snapshot import fresh_snapshot
from console.web.responses import render, whole_number
from skills_app.accounts.policy import Thing
from skills_app.core.calls.vocabulary import Caller
from skills_app.skills.selectors import get_skill

TIERS = {
    Tier.CORE: _("Core"),
    Tier.TEMPORARY: _("Temporary"),
    Tier.RECENT: _("Just used"),
    Tier.GROUP: _("Group"),
    Tier.MATCH: _("Best match"),
    Tier.PREREQUISITE: _("Prerequisite"),
    Tier.ROOM: _("All fit"),
    Tier.SEARCH: _("Search again"),
}
# For each gate: its title, and the text and page of the link that fixes it.
GATES = {
    "agent": (_("Agent"), _("Open the agent's settings"), "agent-settings"),
    "switch": (_("Switch"), _("Open the skill"), "skill"),
    "allowlist": (_("Allowlist"), _("Edit the allowlist"), "skill-access"),
    "version": (_("Version and bucket"), _("Publish or roll out"), "skill-rollout"),
    "rank": (_("Routing rank"), _("Add this message as an example, or sharpen the description"), "skill-edit"),
    "length": (_("List length"), _("Open the agent's settings"), "agent-settings"),
    "lint": (_("Lint"), _("Edit the skill"), "skill-edit"),
}
TONES = {"passed": "good", "warning": "warn", "blocked": "bad", "skipped": ""}
OUTCOMES = {"passed": _("Passed"), "warning": _("Warning"), "blocked": _("Blocked"), "skipped": _("Not checked")}


@about(Thing.SKILL)
def routing(request: HttpRequest) -> HttpResponse:
    snapshot = fresh_snapshot()
    tried = _tried_message(request, snapshot)
    context = _form_context(request, snapshot, tried)
    if tried and tried.message.strip():
        context |= _ranking_context(selectors.try_message(actor(request), snapshot, tried))
    if tried:
        served = snapshot.offered(tried.caller)
        core = sum(tool.definition.core for tool in served)
        context |= {"available": len(served), "too_many_core": core if core > MOST_CORE else 0}
    return render(request, "routing/try.html", context | {"status": selectors.model_status(actor(request))})


@about(Thing.SKILL)
def confusable(request: HttpRequest) -> HttpResponse:
    snapshot = fresh_snapshot()
    tried = _tried_message(request, snapshot)
    context = _form_context(request, snapshot, tried)
    if tried:
        context["ranker"], context["pairs"] = selectors.easily_confused(actor(request), snapshot, tried.caller.agent)
    return render(request, "routing/confusable.html", context | {"status": selectors.model_status(actor(request))})


@about(Thing.SKILL)
def status(request: HttpRequest) -> HttpResponse:
    return render(request, "routing/status.html", {"status": selectors.model_status(actor(request))})


@about(Thing.SKILL)
def why_not_used(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(actor(request), name)
    snapshot = fresh_snapshot()
    tried = _tried_message(request, snapshot, skill.open_to)
    context = _form_context(request, snapshot, tried) | {"skill": skill}
    if tried:
        verdict = selectors.why_not_used(actor(request), snapshot, name, tried)
        context["gates"] = [_gate_row(gate, name, tried) for gate in verdict.gates]
        context["blocked_by"] = verdict.blocked_by and GATES[verdict.blocked_by][0]
        if verdict.inspection:
            context |= _ranking_context(verdict.inspection)
    return render(request, "routing/why.html", context)


def _tried_message(request: HttpRequest, snapshot: Snapshot, usual: Sequence[str] = ()) -> TriedMessage | None:
    """The message to try and its caller, from the page's query. None if there are no agents.

    If the query names no agent, the first of `usual` is taken, or else the agent with the most skills.
    """
    agents = _agents(request, snapshot)
    if not agents:
        return None
    asked = request.GET
    agent = asked.get("agent") or next((name for name in usual if name in agents), "")
    agent = agent or max(agents, key=lambda name: len(snapshot.skills_by_entry.get(name, ())))
    agent = get_agent(actor(request), agent).name
    caller = Caller(agent, asked.get("user", "").strip()[:256], asked.get("conversation", "").strip()[:256])
    inspection.check_agent(snapshot, agent)
    return TriedMessage(caller, asked.get("message", ""), min(whole_number(asked.get("limit")) or 0, 1000) or None)


def _agents(request: HttpRequest, snapshot: Snapshot) -> list[str]:
    return sorted(snapshot.agents.keys() & agent_names(actor(request)))


def _form_context(request: HttpRequest, snapshot: Snapshot, tried: TriedMessage | None) -> dict[str, Any]:
    usual_limit = tried and snapshot.agents[tried.caller.agent].skill_limit
    return {"agents": _agents(request, snapshot), "tried": tried, "usual_limit": usual_limit}


def _ranking_context(result: Inspection) -> dict[str, Any]:
    return {"result": result, "rows": [(placed, placed.tier and TIERS[placed.tier]) for placed in result.skills]}


def _gate_row(gate: Gate, skill: str, tried: TriedMessage) -> dict[str, Any]:
    title, fix, page = GATES[gate.gate]
    fixable = gate.outcome in ("warning", "blocked")
    subject = tried.caller.agent if page.startswith("agent") else skill
    query = {"example": tried.message.strip()[:MAX_EXAMPLE_CHARS]} if gate.gate == "rank" else None
    return {
        "title": title,
        "tone": TONES[gate.outcome],
        "outcome": OUTCOMES[gate.outcome],
        "findings": gate.findings,
        "fix": fix,
        "url": fixable and reverse(page, args=[subject], query=query),
    }


urlpatterns = [
    path("routing", routing, name="routing"),
    path("routing/confusable", confusable, name="routing-confusable"),
    path("routing/status", status, name="routing-status"),
    path("skills/<name>/why", why_not_used, name="skill-why"),
]
