"""A skill's switch, allowlist, archiving and gate."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from agents_app.agents.lookup import check_agents, get_agent
from agents_app.models import Rollout
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb, require
from skills_app.changes.transaction import Change, Scope, change
from skills_app.core.errors import Conflict
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Connection, Skill
from skills_app.models.skills import EVERYONE
from skills_app.skills.editing import skill_to_change
from skills_app.skills.lookup import skill_named


class SkillSettings(Strict):
    """What can change about a skill without a new version."""

    enabled: bool = True
    allowlist: list[str] = []
    archived: bool = False
    require_evaluation: bool = False


def update_skill(actor: Actor, name: str, changes: Mapping[str, Any], expected_revision: int | None = None) -> Skill:
    """`changes` has fields of `SkillSettings`; the others are unchanged."""
    with change(actor, Scope.SKILLS) as edit:
        _apply(edit, [(skill_to_change(edit, name, expected_revision), changes)])
        return skill_named(name)


def update_skills(actor: Actor, names: Collection[str], changes: Mapping[str, Any]) -> None:
    with change(actor, Scope.SKILLS) as edit:
        _apply(edit, [(skill, changes) for skill in _named(names)])


def set_access(actor: Actor, agent: str, *, grant: Collection[str] = (), revoke: Collection[str] = ()) -> None:
    """Edit allowlists from the agent's side. A skill that is open to everyone cannot be revoked here."""
    with change(actor, Scope.SKILLS) as edit:
        get_agent(agent)
        _apply(edit, [(skill, {"allowlist": [*skill.allowlist, agent]}) for skill in _named(grant)])
        revoked = _named(revoke)
        if open_to_all := [skill.name for skill in revoked if EVERYONE in skill.allowlist]:
            message = Text("{name} is open to every agent. Change that on the skill.", name=open_to_all[0])
            raise Conflict.about("revoke", message)
        _apply(edit, [(skill, {"allowlist": [a for a in skill.allowlist if a != agent]}) for skill in revoked])


def _apply(edit: Change, changes: Iterable[tuple[Skill, Mapping[str, Any]]]) -> None:
    """Skills that end up with the same new values share one statement."""
    alike = defaultdict(list)
    agents: set[str] = set()
    restored = []
    for skill, wanted in changes:
        before = {field: getattr(skill, field) for field in SkillSettings.model_fields}
        settings = SkillSettings.parse(before | dict(wanted))
        agents |= set(settings.allowlist) - {EVERYONE, *skill.allowlist}
        after = settings.model_dump() | {"allowlist": tidy_allowlist(settings.allowlist)}
        if skill.archived and not settings.archived:
            restored.append(skill.id)
        if skill.require_evaluation and not settings.require_evaluation:
            require(edit.actor, Verb.OVERRIDE_GATE, skill)
        if different := {field: value for field, value in after.items() if value != before[field]}:
            alike[json.dumps(different)].append(skill.id)
            edit.record_difference("skill.update", before, after, skill=skill.name)
    check_agents(agents, "allowlist")
    _check_connections(restored)
    for values, ids in alike.items():
        edit.update(Skill.objects.filter(id__in=ids), **json.loads(values))
    Rollout.objects.filter(skill__archived=True).delete()


def _check_connections(restored: Collection[int]) -> None:
    """A connection may have been deleted while its skills were archived."""
    known = Connection.objects.values_list("name", flat=True)
    for name, needed in Skill.objects.filter(id__in=restored).values_list("name", "shown__connections"):
        if missing := [connection for connection in needed if connection not in known]:
            raise Conflict(
                Text("{name} needs the connection {connection}, which was deleted.", name=name, connection=missing[0]),
                Text("Create a connection with that name, then restore the skill."),
            )


def _named(names: Collection[str]) -> list[Skill]:
    found = Skill.objects.in_bulk([storable(name) for name in names], field_name="name")
    return [found.get(name) or skill_named(name) for name in dict.fromkeys(names)]


def tidy_allowlist(allowlist: Collection[str]) -> list[str]:
    return [EVERYONE] if EVERYONE in allowlist else list(dict.fromkeys(allowlist))
