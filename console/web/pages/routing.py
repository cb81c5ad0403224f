"""Trying a message, the skills that are easily confused, and why one skill is not used."""

from typing import Any

from asgiref.sync import async_to_sync
from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse
from django.utils.translation import gettext_lazy as _

from agents_app.routing.index.documents import MAX_EXAMPLE_CHARS
from agents_app.routing.index.tiers import MOST_CORE, Tier
from agents_app.routing.ranker.client import model_status
from agents_app.routing.selection import inspection
from agents_app.routing.selection.inspection import Inspection, Sample
from agents_app.routing.selection.why import Gate, why
from agents_app.snapshot.resolver import Snapshot
from console.shared.access import about, actor
from console.shared.snapshot import fresh_snapshot
from console.web.responses import render, whole_number
from skills_app.accounts.policy import Thing, Verb, may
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
# Each gate's title, and the words and page of its fix.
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
    sample = _sample(request, snapshot)
    context = _form(snapshot, sample)
    if sample and sample.message.strip():
        context |= _ranking(async_to_sync(inspection.inspect)(snapshot, sample))
    if sample:
        served = snapshot.offered(sample.caller)
        core = sum(tool.definition.core for tool in served)
        context |= {"available": len(served), "too_many_core": core if core > MOST_CORE else 0}
    return render(request, "routing/try.html", context | {"status": model_status()})


@about(Thing.SKILL)
def confusable(request: HttpRequest) -> HttpResponse:
    snapshot = fresh_snapshot()
    sample = _sample(request, snapshot)
    context = _form(snapshot, sample)
    if sample:
        context["ranker"], context["pairs"] = inspection.confusable(snapshot, sample.caller.agent)
    return render(request, "routing/confusable.html", context | {"status": model_status()})


@about(Thing.SKILL)
def status(request: HttpRequest) -> HttpResponse:
    return render(request, "routing/status.html", {"status": model_status()})


@about(Thing.SKILL)
def why_not_used(request: HttpRequest, name: str) -> HttpResponse:
    skill = get_skill(actor(request), name)
    snapshot = fresh_snapshot()
    sample = _sample(request, snapshot, next((agent for agent in skill.allowlist if agent in snapshot.agents), ""))
    context = _form(snapshot, sample) | {"skill": skill}
    if sample:
        verdict = async_to_sync(why)(snapshot, name, sample)
        context["gates"] = [_gate(request, gate, name, sample) for gate in verdict.gates]
        context["blocked_by"] = verdict.blocked_by and GATES[verdict.blocked_by][0]
        if verdict.inspection:
            context |= _ranking(verdict.inspection)
    return render(request, "routing/why.html", context)


def _sample(request: HttpRequest, snapshot: Snapshot, usual: str = "") -> Sample | None:
    """None while the store has no agent. The agent with the most skills of its own is the likeliest subject."""
    if not snapshot.agents:
        return None
    asked = request.GET
    agent = asked.get("agent") or usual or max(sorted(snapshot.agents), key=lambda a: len(snapshot.grants.get(a, ())))
    caller = Caller(agent, asked.get("user", "").strip()[:256], asked.get("conversation", "").strip()[:256])
    inspection.check_agent(snapshot, agent)
    return Sample(caller, asked.get("message", ""), min(whole_number(asked.get("limit")) or 0, 1000) or None)


def _form(snapshot: Snapshot, sample: Sample | None) -> dict[str, Any]:
    usual_limit = sample and snapshot.agents[sample.caller.agent].skill_limit
    return {"agents": sorted(snapshot.agents), "sample": sample, "usual_limit": usual_limit}


def _ranking(result: Inspection) -> dict[str, Any]:
    return {"result": result, "rows": [(placed, placed.tier and TIERS[placed.tier]) for placed in result.skills]}


def _gate(request: HttpRequest, gate: Gate, skill: str, sample: Sample) -> dict[str, Any]:
    title, fix, page = GATES[gate.gate]
    fixable = gate.outcome in ("warning", "blocked") and may(actor(request), Verb.CHANGE, Thing.SKILL)
    subject = sample.caller.agent if page.startswith("agent") else skill
    query = {"example": sample.message.strip()[:MAX_EXAMPLE_CHARS]} if gate.gate == "rank" else None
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
