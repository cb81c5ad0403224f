"""Why a skill is not used: the checks that it must pass to reach the model, in the order of the runtime."""

from dataclasses import replace
from typing import Literal, NamedTuple

from agents_app import database
from agents_app.routing.index.tiers import MOST_CORE, Tier
from agents_app.routing.selection.inspection import Inspection, Placed, TriedMessage, check_agent, inspect
from agents_app.snapshot.resolver import Resolution, SkillState, Snapshot
from agents_app.snapshot.tools import Tool
from skills_app.accounts.actor import Actor
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.skills.advice import advise

LONG_LIST = 30

Name = Literal["agent", "switch", "allowlist", "version", "rank", "length", "lint"]
Outcome = Literal["passed", "warning", "blocked", "skipped"]

_OFFERED = {
    Tier.CORE: Text("It is a core skill, so it is always offered."),
    Tier.RECENT: Text("It was just used in this conversation, so it is offered."),
    Tier.GROUP: Text("A keyword in the message pulls its group in."),
    Tier.PREREQUISITE: Text("It is offered because another offered skill requires it."),
    Tier.ROOM: Text("All of the agent's skills fit in the list, so it is offered."),
}


class Gate(NamedTuple):
    gate: Name
    outcome: Outcome
    findings: list[Text]


class Verdict(NamedTuple):
    gates: list[Gate]
    inspection: Inspection | None = None

    @property
    def blocked_by(self) -> Name | None:
        return next((gate.gate for gate in self.gates if gate.outcome == "blocked"), None)


async def why(actor: Actor, snapshot: Snapshot, name: str, tried: TriedMessage) -> Verdict:
    caller, skill = tried.caller, snapshot.skills.get(name)
    check_agent(snapshot, caller.agent)
    if skill is None:
        raise NotFound(Text("No skill is called {name}.", name=name))
    choice = skill.choose(caller)
    gates = [
        _agent(snapshot, caller),
        _switch(skill),
        _allowlist(snapshot, skill, caller),
        _version(skill, caller, choice),
    ]
    if missing := choice.tool and snapshot.missing_step(caller, choice.tool):
        finding = Text(
            "Its step {step} is not served to {agent}, so it could only fail.", step=missing, agent=caller.agent
        )
        gates[-1] = Gate("version", "blocked", [finding])
    inspection = None
    if missing or snapshot.resolve(caller, name).tool is None:
        waiting = [Text("This is checked once the gates above are open.")]
        gates += [Gate("rank", "skipped", waiting), Gate("length", "skipped", waiting)]
    elif not tried.message.strip():
        gates.append(Gate("rank", "skipped", [Text("Type a message to see where the skill ranks.")]))
        gates.append(_length(len(snapshot.offered(caller)), None))
    else:
        inspection = await inspect(snapshot, replace(tried, also=name))
        placed = next(placed for placed in inspection.skills if placed.skill == name)
        gates += [_rank(placed, inspection), _length(inspection.available, inspection)]
    if tool := choice.tool or next(iter(skill.tools), None):
        gates.append(await database.in_thread(_lint, actor, tool))
    return Verdict(gates, inspection)


def _agent(snapshot: Snapshot, caller: Caller) -> Gate:
    if snapshot.agents[caller.agent].enabled:
        return Gate("agent", "passed", [Text("{agent} is enabled.", agent=caller.agent)])
    return Gate("agent", "blocked", [Text("{agent} is disabled, so its keys are refused.", agent=caller.agent)])


def _switch(skill: SkillState) -> Gate:
    if skill.archived:
        return Gate("switch", "blocked", [Text("{name} is archived.", name=skill.name)])
    if not skill.enabled:
        return Gate("switch", "blocked", [Text("The skill is switched off, for every agent.")])
    return Gate("switch", "passed", [Text("The skill is switched on.")])


def _allowlist(snapshot: Snapshot, skill: SkillState, caller: Caller) -> Gate:
    if replace(skill, archived=False, enabled=True).closed_to(caller.agent, snapshot.team_entry(caller.agent)):
        return Gate("allowlist", "blocked", [Text("The allowlist leaves {agent} out.", agent=caller.agent)])
    if caller.agent in skill.by_group:
        return Gate("allowlist", "passed", [Text("The skill's group is granted to {agent}.", agent=caller.agent)])
    return Gate("allowlist", "passed", [Text("The allowlist admits {agent}.", agent=caller.agent)])


def _version(skill: SkillState, caller: Caller, choice: Resolution) -> Gate:
    findings = []
    if choice.arm == "pinned":
        findings.append(Text("This agent or user is pinned to the rollout's candidate."))
    elif skill.candidate:
        findings.append(
            Text(
                "{subject} is in bucket {bucket}, and the rollout covers buckets up to {percent}.",
                subject=caller.subject,
                bucket=choice.bucket,
                percent=skill.candidate.percent,
            )
        )
    if choice.tool is None:
        return Gate("version", "blocked", [*findings, Text("The skill has no live version.")])
    return Gate("version", "passed", [*findings, Text("Version {number} is served.", number=choice.tool.number)])


def _rank(placed: Placed, inspection: Inspection) -> Gate:
    place = Text("No word of the message is in the skill's text or examples.")
    if placed.rank:
        place = Text("It ranks {rank} of {available}.", rank=placed.rank, available=inspection.available)
    if placed.tier is None:
        missed = Text("It misses the list of {limit} that selection and chat offer.", limit=inspection.limit)
        return Gate("rank", "blocked", [place, missed])
    return Gate("rank", "passed", [place, _OFFERED.get(placed.tier, Text("It is among the best matches."))])


def _length(available: int, inspection: Inspection | None) -> Gate:
    warnings = []
    if inspection and inspection.offered > LONG_LIST:
        warnings.append(Text("Models choose badly from a list of {count}. Lower the limit.", count=inspection.offered))
    elif available > LONG_LIST:
        whole = Text(
            "An agent that fetches the whole list gets {count} skills, too many to choose well.", count=available
        )
        warnings.append(whole)
    if inspection and inspection.core > MOST_CORE:
        warnings.append(Text("{count} core skills leave little room for the best matches.", count=inspection.core))
    fine = Text("Skills in the list: {count}.", count=inspection.offered if inspection else available)
    return Gate("length", "warning" if warnings else "passed", warnings or [fine])


def _lint(actor: Actor, tool: Tool) -> Gate:
    findings = [finding.message for finding in advise(actor, tool.definition).findings]
    return Gate("lint", "warning" if findings else "passed", findings or [Text("Lint has no advice.")])
