"""Changing a skill's settings: its switch, its allowlist, its gate, and whether it is archived."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

from agents_app.agents.lookup import check_agents
from agents_app.agents.selectors import get_agent
from agents_app.models import Rollout
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Scope, change
from skills_app.changes.writes import Batch, SkillWrite, Write
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values.names import EVERYONE
from skills_app.core.values.typed_input import Strict
from skills_app.models import Connection, Skill
from skills_app.skills.lookup import skill_named


class SkillSettings(Strict):
    """What can change about a skill without a new version."""

    enabled: bool = True
    allowlist: list[str] = []
    archived: bool = False
    require_evaluation: bool = False


def update_skill(actor: Actor, name: str, changes: Mapping[str, Any], expected_revision: int | None = None) -> Skill:
    """`changes` has fields of `SkillSettings`. The other fields stay as they are."""
    with change(actor, Scope.SKILLS) as edit:
        ChangeSet.of(ChangeSettings(skill=name, changes=dict(changes)), expected_revision).apply_in(edit)
        return skill_named(name)


def update_skills(
    actor: Actor, names: Collection[str], changes: Mapping[str, Any], expected: Mapping[str, int] | None = None
) -> None:
    """Make the same changes to all of these skills, or to none."""
    writes: list[Write] = [ChangeSettings(skill=name, changes=dict(changes)) for name in dict.fromkeys(names)]
    ChangeSet(writes=writes, expected=dict(expected or {})).apply(actor)


def set_access(
    actor: Actor,
    agent: str,
    *,
    grant: Collection[str] = (),
    revoke: Collection[str] = (),
    expected: Mapping[str, int] | None = None,
) -> None:
    """Add one agent to some skills' allowlists, and remove it from others."""
    get_agent(actor, agent)
    writes: list[Write] = [Grant(skill=name, agent=agent) for name in dict.fromkeys(grant)]
    writes += [Revoke(skill=name, agent=agent) for name in dict.fromkeys(revoke)]
    ChangeSet(writes=writes, expected=dict(expected or {})).apply(actor)


def tidy_allowlist(allowlist: Collection[str]) -> list[str]:
    return [EVERYONE] if EVERYONE in allowlist else list(dict.fromkeys(allowlist))


class _SettingsWrite(SkillWrite):
    @abstractmethod
    def wanted(self, skill: Skill) -> Mapping[str, Any]:
        """The fields of `SkillSettings` to set."""

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        skill = skills[self.skill]
        before = {field: getattr(skill, field) for field in SkillSettings.model_fields}
        after = SkillSettings.parse({**before, **self.wanted(skill)})
        return changed_fields(before, after.model_dump() | {"allowlist": tidy_allowlist(after.allowlist)})

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        ids_by_values = defaultdict(list)  # Skills that get the same new values share one UPDATE.
        new_agents: set[str] = set()
        restored = []
        for write in writes:
            skill, fields = batch.skills[write.skill], write.diff(batch.skills)
            if not fields:
                continue
            before, after = {each.field: each.before for each in fields}, {each.field: each.after for each in fields}
            new_agents |= set(after.get("allowlist", ())) - {EVERYONE, *skill.allowlist}
            if after.get("archived") is False:
                restored.append(skill.id)
            if after.get("require_evaluation") is False:
                policy.require(batch.edit.actor, Verb.OVERRIDE_GATE, skill)
            ids_by_values[json.dumps(after)].append(skill.id)
            batch.edit.record("skill.update", skill=skill.name, before=before, after=after)
        check_agents(new_agents, "allowlist")
        _check_connections(restored)
        for values, ids in ids_by_values.items():
            batch.edit.update(Skill.objects.filter(id__in=ids), **json.loads(values))
        Rollout.objects.filter(skill__archived=True).delete()


class ChangeSettings(_SettingsWrite):
    kind: Literal["change_settings"] = "change_settings"
    changes: dict[str, Any]

    def wanted(self, skill: Skill) -> Mapping[str, Any]:
        return self.changes


class Grant(_SettingsWrite):
    kind: Literal["grant"] = "grant"
    agent: str

    def wanted(self, skill: Skill) -> Mapping[str, Any]:
        return {"allowlist": [*skill.allowlist, self.agent]}


class Revoke(_SettingsWrite):
    kind: Literal["revoke"] = "revoke"
    agent: str

    def wanted(self, skill: Skill) -> Mapping[str, Any]:
        if EVERYONE in skill.allowlist:
            message = Text("{name} is open to every agent. Change that on the skill.", name=skill.name)
            raise Conflict.about("revoke", message)
        return {"allowlist": [agent for agent in skill.allowlist if agent != self.agent]}


def _check_connections(restored: Collection[int]) -> None:
    """A connection may have been deleted while its skills were archived."""
    known = Connection.objects.values_list("name", flat=True)
    for name, needed in Skill.objects.filter(id__in=restored).values_list("name", "shown__connections"):
        if missing := [connection for connection in needed if connection not in known]:
            raise Conflict(
                Text("{name} needs the connection {connection}, which was deleted.", name=name, connection=missing[0]),
                Text("Create a connection with that name, then restore the skill."),
            )
