"""Skills and versions as the API shows them."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from agents_app.releases import rollouts
from skills_app.core.definition.fields import Definition
from skills_app.core.values.typed_input import Strict

if TYPE_CHECKING:
    from skills_app.models import Skill as SkillRow
    from skills_app.models import Version as VersionRow


class Skill(BaseModel):
    name: str
    team: str
    enabled: bool
    archived: bool
    allowlist: list[str] = Field(description="Agents' names, `*` for every agent of its team, or `team:NAME`.")
    group_agents: list[str] = Field(description="The agents that may also call it, since its group is granted to them.")
    require_evaluation: bool
    live_version: int | None
    rollout: dict[str, Any] | None
    revision: int = Field(description="Send it back as `expected_revision` to be sure that you overwrite nothing.")
    updated_at: datetime
    definition: Definition = Field(description="The live version's, or the newest while none is live.")


class SharedSkill(BaseModel):
    """Another team's skill that one of your agents is allowed."""

    name: str
    team: str
    enabled: bool
    live_version: int
    definition: dict[str, Any] = Field(description="What an agent can read of the live version.")


class Version(BaseModel):
    version: int
    label: str
    note: str
    author: str
    created_at: datetime
    live: bool
    definition: Definition


class Revision(Strict):
    expected_revision: int | None = Field(None, description="Answer 409 if the skill has changed since this revision.")


def show_skill(skill: SkillRow) -> dict[str, Any]:
    stored = ("name", "enabled", "archived", "allowlist", "require_evaluation", "revision", "updated_at")
    return {name: getattr(skill, name) for name in stored} | {
        "team": skill.team_id,
        "group_agents": skill.group_agents,
        "live_version": skill.live.number if skill.live else None,
        "rollout": rollouts.describe_rollout(rollouts.rollout_of(skill)),
        "definition": skill.current.data,
    }


def show_version(version: VersionRow, skill: SkillRow) -> dict[str, Any]:
    stored = {name: getattr(version, name) for name in ("label", "note", "author", "created_at")}
    return {"version": version.number, **stored, "live": version.id == skill.live_id, "definition": version.data}
