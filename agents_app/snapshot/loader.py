"""Reads a snapshot from the store, reusing whatever has not changed since the previous one."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.db.models import TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agents_app.agents.settings import AgentSettings
from agents_app.models import TemporarySkill
from agents_app.snapshot.resolver import Candidate, Key, SkillState, Snapshot, Watched
from agents_app.snapshot.stored import Row, changes_since
from agents_app.snapshot.temporaries import Temporary
from agents_app.snapshot.tools import Tool
from skills_app.core.caches import cached_up_to
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.values import jsontext
from skills_app.core.values.names import TEAM_PREFIX, spelled_out
from skills_app.encryption import WrongKey
from skills_app.models import Connection, Version

logger = logging.getLogger(__name__)

_VERSIONS_AT_ONCE = 500
_PARSED_SETTINGS_CHARS = 4 * 1024 * 1024


def load_snapshot(previous: Snapshot | None = None) -> Snapshot:
    previous = previous or Snapshot()
    changes = changes_since(previous.revision)
    if previous.revision >= 0 and (previous.epoch != changes.epoch or previous.revision > changes.revision):
        return load_snapshot()  # The store was restored.
    if previous.revision == changes.revision and previous.temporary_stamp >= changes.temporary_stamp:
        return previous
    snapshot = replace(
        previous,
        revision=changes.revision,
        epoch=changes.epoch,
        temporary_stamp=changes.temporary_stamp,
        temporaries=_temporaries(Snapshot() if changes.shared else previous, changes.temporary_stamp),
        **(_skills(previous, changes.skills) if changes.skills else {}),
        **(_shared(previous, changes.shared) if changes.shared else {}),
    )
    if any(snapshot.team_entries.get(agent) != entry for agent, entry in previous.team_entries.items()):
        # An agent has moved. Whatever is cached for one `skills_by_entry` object must be worked out again.
        return replace(snapshot, skills_by_entry=dict(snapshot.skills_by_entry))
    return snapshot


def _skills(previous: Snapshot, changed: list[Row]) -> dict[str, Any]:
    """The fields `skills` and `skills_by_entry`."""
    tools, skills = _served_tools(previous, changed), dict(previous.skills)
    for row in changed:
        candidate = None
        if rollout := row["rollout"]:
            pins = frozenset(rollout["agents"]), frozenset(rollout["users"])
            candidate = Candidate(tools[rollout["version_id"]], rollout["percent"], *pins, rollout["id"])
        entries = frozenset(spelled_out(entry, row["team_id"]) for entry in row["allowlist"])
        by_group = frozenset(row["group_agents"]) - entries
        skills[row["name"]] = SkillState(
            name=row["name"],
            enabled=row["enabled"],
            archived=row["archived"],
            allowlist=entries | by_group,
            live=tools.get(row["live_id"]),
            candidate=candidate,
            watched=row["watched"] and Watched(*row["watched"]),
            team=row["team_id"],
            by_group=by_group,
        )
    skills |= _workflows_with_new_kind(skills)
    return {"skills": skills, "skills_by_entry": _by_allowlist_entry(skills)}


def _served_tools(previous: Snapshot, changed: list[Row]) -> dict[int | None, Tool]:
    """By the version's id. A version never changes, so it is read once, and need not be read with its skill."""
    known = (previous.skills[row["name"]] for row in changed if row["name"] in previous.skills)
    tools: dict[int | None, Tool] = {tool.version_id: tool for skill in known for tool in skill.tools}
    served = {row["live_id"] for row in changed if row["live_id"]}
    served |= {row["rollout"]["version_id"] for row in changed if row["rollout"]}
    missing, versions = list(served - tools.keys()), Version.objects.only("number", "label", "bundle", "data")
    for start in range(0, len(missing), _VERSIONS_AT_ONCE):
        batch = versions.filter(id__in=missing[start : start + _VERSIONS_AT_ONCE])
        tools |= {version.id: Tool.of(version) for version in batch}
    return tools


def _workflows_with_new_kind(skills: Mapping[str, SkillState]) -> dict[str, SkillState]:
    """The workflows that became actions, or stopped being actions, because a step at any depth changed its kind."""
    steps = defaultdict(set)
    for skill in skills.values():
        for tool in skill.tools:
            for step in tool.definition.steps:
                steps[skill.name].add(step.skill)
    used = (skills[name] for names in steps.values() for name in names if name in skills)
    actions = {skill.name for skill in used if any((tool.saved or tool).definition.is_action for tool in skill.tools)}
    while holders := {name for name in steps.keys() - actions if steps[name] & actions}:
        actions |= holders
    served = {}
    for skill in (skills[name] for name in steps):
        live, candidate = skill.live and skill.live.with_kind_of_steps(actions), skill.candidate
        candidate = candidate and replace(candidate, tool=candidate.tool.with_kind_of_steps(actions))
        if (live, candidate) != (skill.live, skill.candidate):
            served[skill.name] = replace(skill, live=live, candidate=candidate)
    return served


def _by_allowlist_entry(skills: Mapping[str, SkillState]) -> dict[str, list[SkillState]]:
    by_entry = defaultdict(list)
    for name in sorted(skills):
        skill = skills[name]
        if skill.enabled and not skill.archived:
            for agent in skill.allowlist:
                by_entry[agent].append(skill)
    return dict(by_entry)


def _shared(previous: Snapshot, rows: Mapping[str, list[Row]]) -> dict[str, Any]:
    """The parts of a snapshot that are reloaded whole after any write with `Scope.ANYTHING`."""
    names = {agent["id"]: agent["name"] for agent in rows["agents"]}
    groups: defaultdict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for group in rows["groups"]:
        groups[TEAM_PREFIX + group["team_id"]][group["name"]] = tuple(group["keywords"])
    return {
        "agents": {agent["name"]: _agent_settings(agent["data"]) for agent in rows["agents"]},
        "team_entries": {agent["name"]: TEAM_PREFIX + agent["team_id"] for agent in rows["agents"]},
        "keys": {key["digest"]: Key(names[key["agent_id"]], key["expires"] or math.inf) for key in rows["keys"]},
        "sign_ins": {},
        "connections": _connections(previous, rows["connections"]),
        "sealed_connections": {row["name"]: row for row in rows["connections"]},
        "result_readers": frozenset(reader["agent"] for reader in rows["result_readers"]),
        "groups": dict(groups),
    }


@cached_up_to(_PARSED_SETTINGS_CHARS)
def _agent_settings(text: str) -> AgentSettings:
    return AgentSettings.model_validate(jsontext.reread(text))


def _connections(previous: Snapshot, rows: list[Row]) -> dict[str, UnsealedConnection]:
    connections = {}
    for row in rows:
        name = row["name"]
        is_known = name in previous.connections and previous.sealed_connections[name] == row
        try:
            connections[name] = previous.connections[name] if is_known else Connection(**row).unsealed()
        except WrongKey as error:
            logger.error("The connection %s cannot be used. %s", name, error.message)
    return connections


def _temporaries(previous: Snapshot, latest_stamp: int) -> dict[tuple[str, str], Mapping[str, Temporary]]:
    now = time.time()
    current = {
        scope: entries
        for scope, entries in previous.temporaries.items()
        if any(entry.expires > now for entry in entries.values())
    }
    if latest_stamp <= previous.temporary_stamp:
        return current
    added = TemporarySkill.objects.filter(stamp__gt=previous.temporary_stamp, expires_at__gt=timezone.now())
    rows = added.values_list("agent", "conversation", "name", Cast("data", TextField()), "expires_at")
    for agent, conversation, name, text, expires_at in rows:
        others = {name: entry for name, entry in current.get((agent, conversation), {}).items() if entry.expires > now}
        current[agent, conversation] = others | {name: Temporary(text, expires_at.timestamp())}
    return current
