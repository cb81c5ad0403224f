"""A snapshot is what the store held at one revision. It decides which version of a skill a caller gets, if any."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from agents_app.agents.settings import AgentSettings
from agents_app.snapshot.temporaries import Temporary
from agents_app.snapshot.tools import Tool
from skills_app.core.calls.bucketing import bucket
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.masking.masker import Masker
from skills_app.core.values.names import DEFAULT_TEAM, TEAM_PREFIX

Reason = Literal["", "unknown", "archived", "off", "not_allowed", "unpublished", "client_run", "missing_step"]
Arm = Literal["", "live", "candidate", "pinned"]

_OF_DEFAULT_TEAM = TEAM_PREFIX + DEFAULT_TEAM


class Resolution(Struct, frozen=True):
    tool: Tool | None
    reason: Reason = ""
    """Why there is no tool. It is shown in the log and the console, but never to the model."""
    arm: Arm = ""
    bucket: int | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    tool: Tool
    percent: int
    agents: frozenset[str]
    users: frozenset[str]
    id: int
    """The rollout's id."""


class Watched(NamedTuple):
    """The watch that began when the live version was published. It may have ended since."""

    id: int
    earlier: int


@dataclass(frozen=True, slots=True)
class SkillState:
    name: str
    enabled: bool
    archived: bool
    allowlist: frozenset[str]
    """Agents' names and `team:NAME`. The skill's own team is spelled out like any other."""
    live: Tool | None
    candidate: Candidate | None
    watched: Watched | None = None
    team: str = DEFAULT_TEAM
    by_group: frozenset[str] = frozenset()
    """The agents that are in `allowlist` only because its group is granted to them."""

    @property
    def varies(self) -> bool:
        """Whether two users of one agent may be served differently, because it or one of its steps is in a rollout."""
        return bool(self.candidate or (self.live and self.live.definition.steps))

    def closed_to(self, agent: str, team_entry: str) -> Reason:
        if self.archived:
            return "archived"
        if not self.enabled:
            return "off"
        return "" if agent in self.allowlist or team_entry in self.allowlist else "not_allowed"

    def choose(self, caller: Caller) -> Resolution:
        missing: Reason = "" if self.live else "unpublished"
        candidate = self.candidate
        if candidate is None:
            return Resolution(self.live, missing)
        number = bucket(self.name, caller.subject)
        if caller.agent in candidate.agents or caller.user in candidate.users:
            return Resolution(candidate.tool, "", "pinned", number)
        if number <= candidate.percent:
            return Resolution(candidate.tool, "", "candidate", number)
        return Resolution(self.live, missing, "live" if self.live else "", number)

    @property
    def tools(self) -> list[Tool]:
        """Every version that some caller gets."""
        return [tool for tool in (self.live, self.candidate.tool if self.candidate else None) if tool]


class _Granted(NamedTuple):
    """An agent's skills, arranged so that a list needs to look only at those that vary from user to user."""

    skills: list[SkillState]
    live: list[Tool | None]
    varying: list[int]
    """Positions in the two lists."""

    @classmethod
    def of(cls, skills: list[SkillState]) -> "_Granted":
        varying = [position for position, skill in enumerate(skills) if skill.varies]
        return cls(skills, [skill.live for skill in skills], varying)


class Key(Struct, frozen=True):
    agent: str
    expires: float


@dataclass(frozen=True, eq=False)
class Snapshot:
    revision: int = -1
    epoch: int = -1
    skills: Mapping[str, SkillState] = field(default_factory=dict)
    agents: Mapping[str, AgentSettings] = field(default_factory=dict)
    keys: Mapping[str, Key] = field(default_factory=dict)
    sign_ins: dict[int, float] = field(default_factory=dict)
    """The sign-ins that `credentials` has found valid since the keys were loaded, and when each expires."""
    connections: Mapping[str, UnsealedConnection] = field(default_factory=dict)
    sealed_connections: Mapping[str, Mapping[str, object]] = field(default_factory=dict, repr=False)
    """Each connection's row, by which the next snapshot tells whether it has changed."""
    team_entries: Mapping[str, str] = field(default_factory=dict)
    """For each agent, the entry of an allowlist that admits its whole team."""
    groups: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    """By team entry, each group's trigger keywords."""
    temporaries: Mapping[tuple[str, str], Mapping[str, Temporary]] = field(default_factory=dict)
    """By agent and conversation, then by name."""
    temporary_stamp: int = 0
    """The stamp of the latest temporary skill. Adding one does not raise the revision."""
    skills_by_entry: Mapping[str, list[SkillState]] = field(default_factory=dict)
    """The skills that are on, by each name in their allowlists, in order of name."""
    result_readers: frozenset[str] = frozenset()
    """The agents whose lists have `read_result`."""
    maskers: dict[int, Masker] = field(default_factory=dict, init=False, repr=False)
    """The masker with which a version's calls start, by the version's id. It is made at the first call."""
    _granted: dict[str, _Granted] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def has_agent_for_people(self) -> bool:
        return any(agent.is_open_to_people for agent in self.agents.values())

    def agent_of(self, key_digest: str) -> str | None:
        key = self.keys.get(key_digest)
        return key.agent if key and key.expires > time.time() and self.agents[key.agent].enabled else None

    def team_entry(self, agent: str) -> str:
        return self.team_entries.get(agent, _OF_DEFAULT_TEAM)

    def keywords_for(self, agent: str) -> Mapping[str, tuple[str, ...]]:
        """The trigger keywords of each group of the agent's team."""
        return self.groups.get(self.team_entry(agent), {})

    def resolve(self, caller: Caller, name: str) -> Resolution:
        skill = self.skills.get(name)
        if skill is None:
            entry = self.temporaries.get((caller.agent, caller.conversation), {}).get(name)
            tool = entry.tool if entry and entry.expires > time.time() else None
            return Resolution(tool, "" if tool else "unknown")
        if reason := skill.closed_to(caller.agent, self.team_entries.get(caller.agent, _OF_DEFAULT_TEAM)):
            return Resolution(None, reason)
        return skill.choose(caller)

    def offered(self, caller: Caller) -> list[Tool]:
        """Everything that this caller may call, in order of name."""
        granted = self._granted_to(caller.agent)
        served = granted.live.copy()
        for position in granted.varying:
            served[position] = self.serves(caller, granted.skills[position])
        tools = list(filter(None, served))
        if temporary := self.temporary(caller):
            return sorted(tools + temporary, key=lambda tool: tool.name)
        return tools

    def serves(self, caller: Caller, skill: SkillState) -> Tool | None:
        """The version of a granted skill to list for this caller. None for a workflow that lacks a step it needs."""
        tool = skill.choose(caller).tool if skill.candidate else skill.live
        return None if tool and tool.definition.steps and self.missing_step(caller, tool) else tool

    def missing_step(self, caller: Caller, workflow: Tool) -> str:
        """A step that this workflow always needs and that the caller cannot run, if there is one."""
        steps, seen = list(workflow.definition.steps), set()
        for step in steps:  # The steps of nested workflows are appended on the way.
            if step.when or step.skill in seen:
                continue
            seen.add(step.skill)
            if (served := self.resolve(caller, step.skill).tool) is None:
                return step.skill
            steps += served.definition.steps
        return ""

    def granted(self, agent: str) -> list[SkillState]:
        """The skills that are on and that the agent is allowed, in order of name."""
        return self._granted_to(agent).skills

    def _granted_to(self, agent: str) -> _Granted:
        """Agents that have no skill granted by their own name share their team's."""
        entry = agent if agent in self.skills_by_entry else self.team_entry(agent)
        if (known := self._granted.get(entry)) is None:
            own, shared = self.skills_by_entry.get(agent, []), self.skills_by_entry.get(self.team_entry(agent), [])
            skills = own or shared
            if own and shared:
                by_name = {skill.name: skill for skill in own + shared}
                skills = [by_name[name] for name in sorted(by_name)]
            known = self._granted[entry] = _Granted.of(skills)
        return known

    def temporary(self, caller: Caller) -> list[Tool]:
        entries = self.temporaries.get((caller.agent, caller.conversation))
        if not entries:
            return []
        now = time.time()
        return [entry.tool for name, entry in entries.items() if entry.expires > now and name not in self.skills]
