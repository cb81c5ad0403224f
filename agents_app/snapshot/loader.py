"""Reads a snapshot from the store, reusing whatever has not changed since the previous one."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.db import connection, transaction
from django.db.models import Max, Q, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agents_app.models import Agent, AgentKey, ResultReader, Rollout, TemporarySkill, Watch
from agents_app.snapshot.resolver import Candidate, Key, SkillState, Snapshot, Watched
from agents_app.snapshot.temporaries import Temporary
from agents_app.snapshot.tools import Tool
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.values.names import TEAM_PREFIX, spelled_out
from skills_app.encryption import WrongKey
from skills_app.models import Connection, Skill, Store, Version
from skills_app.models.groups import Group

logger = logging.getLogger(__name__)


def load_snapshot(previous: Snapshot | None = None) -> Snapshot:
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        store = Store.objects.get()
        if previous is None or previous.epoch != store.epoch or previous.revision > store.revision:
            previous = Snapshot()
        stamp = TemporarySkill.objects.aggregate(latest=Max("stamp", default=0))["latest"]
        if previous.revision == store.revision and previous.temporary_stamp >= stamp:
            return previous
        shared_changed = store.shared_stamp > previous.revision
        snapshot = replace(
            previous,
            revision=store.revision,
            epoch=store.epoch,
            temporary_stamp=stamp,
            temporaries=_temporaries(Snapshot() if shared_changed else previous),
            **_skills(previous),
            **(_shared() if shared_changed else {}),
        )
        if any(snapshot.team_entries.get(agent) != entry for agent, entry in previous.team_entries.items()):
            # An agent has moved. Whatever is cached for one `skills_by_entry` object must be worked out again.
            return replace(snapshot, skills_by_entry=dict(snapshot.skills_by_entry))
        return snapshot


def _skills(previous: Snapshot) -> dict[str, Any]:
    """The fields `skills` and `skills_by_entry`. Only skills that were saved since the previous snapshot are read."""
    changed = Skill.objects.filter(stamp__gt=previous.revision)
    rows = list(
        changed.values_list("name", "enabled", "archived", "allowlist", "live_id", "id", "team", "group_agents")
    )
    if not rows:
        return {}
    running = Rollout.objects.filter(skill__stamp__gt=previous.revision).defer("watch")
    rollouts = {rollout.skill_id: rollout for rollout in running}
    watches = Watch.objects.filter(skill__stamp__gt=previous.revision).values_list("skill", "id", "earlier__number")
    watched = {skill_id: Watched(watch_id, earlier) for skill_id, watch_id, earlier in watches}
    served = {row[4] for row in rows if row[4]} | {rollout.version_id for rollout in rollouts.values()}
    tools = {
        tool.version_id: tool for row in rows if row[0] in previous.skills for tool in previous.skills[row[0]].tools
    }
    missing = Version.objects.filter(id__in=served - tools.keys()).only("number", "label", "bundle", "data")
    tools |= {version.id: Tool.of(version) for version in missing.iterator(500)}

    skills = dict(previous.skills)
    for name, enabled, archived, allowlist, live_id, skill_id, team, group_agents in rows:
        candidate = None
        if rollout := rollouts.get(skill_id):
            pins = frozenset(rollout.agents), frozenset(rollout.users)
            candidate = Candidate(tools[rollout.version_id], rollout.percent, *pins, rollout.id)
        live, entries = tools.get(live_id), frozenset(spelled_out(entry, team) for entry in allowlist)
        by_group = frozenset(group_agents) - entries
        skills[name] = SkillState(
            name, enabled, archived, entries | by_group, live, candidate, watched.get(skill_id), team, by_group
        )
    skills |= _workflows_with_new_kind(skills)
    return {"skills": skills, "skills_by_entry": _by_allowlist_entry(skills)}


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


def _shared() -> dict[str, Any]:
    """The parts of a snapshot that are reloaded whole after any write with `Scope.ANYTHING`."""
    keys = AgentKey.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()))
    agents = list(Agent.objects.all())
    groups: defaultdict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for team, name, keywords in Group.objects.values_list("team", "name", "keywords"):
        groups[TEAM_PREFIX + team][name] = tuple(keywords)
    return {
        "agents": {agent.name: agent.settings for agent in agents},
        "team_entries": {agent.name: TEAM_PREFIX + agent.team_id for agent in agents},
        "keys": {
            digest: Key(agent, expires_at.timestamp() if expires_at else math.inf)
            for digest, agent, expires_at in keys.values_list("digest", "agent__name", "expires_at")
        },
        "sign_ins": {},
        "connections": _connections(),
        "result_readers": frozenset(ResultReader.objects.values_list("agent", flat=True)),
        "groups": dict(groups),
    }


def _connections() -> dict[str, UnsealedConnection]:
    connections = {}
    for row in Connection.objects.all():
        try:
            connections[row.name] = row.unsealed()
        except WrongKey as error:
            logger.error("The connection %s cannot be used. %s", row.name, error.message)
    return connections


def _temporaries(previous: Snapshot) -> dict[tuple[str, str], Mapping[str, Temporary]]:
    now = time.time()
    current = {
        scope: entries
        for scope, entries in previous.temporaries.items()
        if any(entry.expires > now for entry in entries.values())
    }
    added = TemporarySkill.objects.filter(stamp__gt=previous.temporary_stamp, expires_at__gt=timezone.now())
    rows = added.values_list("agent", "conversation", "name", Cast("data", TextField()), "expires_at")
    for agent, conversation, name, text, expires_at in rows:
        others = {name: entry for name, entry in current.get((agent, conversation), {}).items() if entry.expires > now}
        current[agent, conversation] = others | {name: Temporary(text, expires_at.timestamp())}
    return current
