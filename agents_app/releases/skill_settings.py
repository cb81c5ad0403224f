"""Changing a skill's settings: its switch, its allowlist, its gate, and whether it is archived."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

from agents_app.agents.allowlists import check_entries, tidy_allowlist
from agents_app.agents.selectors import get_agent
from agents_app.models import Rollout
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.ownership import team_of_agent
from skills_app.accounts.policy import Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Scope, change
from skills_app.changes.writes import Batch, SkillWrite, Write
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values.names import TEAM_PREFIX, is_agent_entry, spelled_out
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


class _SettingsWrite(SkillWrite):
    @abstractmethod
    def wanted(self, skill: Skill) -> Mapping[str, Any]:
        """The fields of `SkillSettings` to set."""

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        skill = skills[self.skill]
        before = {field: getattr(skill, field) for field in SkillSettings.model_fields}
        after = SkillSettings.parse({**before, **self.wanted(skill)})
        return changed_fields(
            before, after.model_dump() | {"allowlist": tidy_allowlist(after.allowlist, skill.team_id)}
        )

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        ids_by_values = defaultdict(list)  # Skills that get the same new values share one UPDATE.
        new_entries: set[str] = set()
        restored = []
        for write in writes:
            skill, fields = batch.skills[write.skill], write.diff(batch.skills)
            if not fields:
                continue
            before, after = {each.field: each.before for each in fields}, {each.field: each.after for each in fields}
            new_entries |= set(after.get("allowlist", ())) - set(skill.allowlist)
            if after.get("archived") is False:
                restored.append(skill.id)
            if after.get("require_evaluation") is False:
                policy.require(batch.edit.actor, Verb.OVERRIDE_GATE, skill)
            ids_by_values[json.dumps(after)].append(skill.id)
            batch.edit.record("skill.update", skill=skill.name, before=before, after=after)
        check_entries(new_entries)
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
        whole_teams = {spelled_out(entry, skill.team_id) for entry in skill.allowlist if not is_agent_entry(entry)}
        if whole_teams and TEAM_PREFIX + team_of_agent(self.agent) in whole_teams:
            message = Text("{name} is open to every agent. Change that on the skill.", name=skill.name)
            raise Conflict.about("revoke", message)
        if self.agent in skill.group_agents:
            message = Text("{name} is granted with its group. Change that on the group.", name=skill.name)
            raise Conflict.about("revoke", message)
        return {"allowlist": [agent for agent in skill.allowlist if agent != self.agent]}


def _check_connections(restored: Collection[int]) -> None:
    """While a skill was archived, its connection may have been deleted or moved, and so may its steps."""
    known = Connection.objects.values_list("team", "name")
    columns = ("name", "team", "shown__connections", "shown__steps")
    for name, team, needed, steps in Skill.objects.filter(id__in=restored).values_list(*columns):
        if step := Skill.objects.filter(name__in=steps).exclude(team=team).first():
            raise Conflict(
                Text("{name} needs the step {step}, which is now another team's.", name=name, step=step.name)
            )
        if missing := [connection for connection in needed if (team, connection) not in known]:
            raise Conflict(
                Text("{name} needs the connection {connection}, which was deleted.", name=name, connection=missing[0]),
                Text("Create a connection with that name, then restore the skill."),
            )
