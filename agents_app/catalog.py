"""Creating skills, and deciding whether and for whom they are on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, Subquery

from agents_app.agents import check_agents, get_agent
from agents_app.models import Rollout
from agents_app.rollouts import gate
from skills_app.changes import Change, change
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.fields import Strict
from skills_app.core.text import Text
from skills_app.models import Skill, Version
from skills_app.models.skills import EVERYONE
from skills_app.services.skills import Draft, References, get_skill, skill_to_change

# The runtime offers these itself, to let a model search for skills and follow up a held call.
RESERVED_NAMES = frozenset({"find_skills", "call_skill", "check_call"})


class SkillSettings(Strict):
    """What can change about a skill without a new version."""

    enabled: bool = True
    allowlist: list[str] = []
    archived: bool = False
    require_evaluation: bool = False


@dataclass(frozen=True)
class NewSkill:
    draft: Draft
    allowlist: Sequence[str] = ()
    enabled: bool = True
    publish: bool = True


def create_skill(
    actor: str,
    data: Any,
    *,
    allowlist: Sequence[str] = (),
    enabled: bool = True,
    publish: bool = True,
    label: str = "",
    note: str = "",
    files_of: str = "",
) -> Skill:
    """`files_of` names the skill that this one is a clone of."""
    with change(actor) as edit:
        references = References()
        draft = Draft(references.parse(data), label, note, get_skill(files_of).current.bundle if files_of else None)
        return add_skills(edit, [NewSkill(draft, allowlist, enabled, publish)], references)[0]


def add_skills(edit: Change, new: Sequence[NewSkill], references: References | None = None) -> list[Skill]:
    """Store any number of skills in a fixed number of queries, or none of them."""
    definitions = [item.draft.definition for item in new]
    references = references or References(definitions)
    _check_free([definition.name for definition in definitions])
    check_agents({name for item in new for name in item.allowlist} - {EVERYONE}, "allowlist")
    skills = Skill.objects.bulk_create(
        Skill(name=definition.name, enabled=item.enabled, allowlist=_tidy(item.allowlist), stamp=edit.revision)
        for item, definition in zip(new, definitions, strict=True)
    )
    for item, skill in zip(new, skills, strict=True):
        version = item.draft.version(skill, 1, edit.actor)
        references.check_version(version)
        skill.shown, skill.live = version, version if item.publish else None
        state = {"enabled": skill.enabled, "allowlist": skill.allowlist, "live_version": 1 if item.publish else None}
        edit.record("skill.create", skill=skill.name, after=state | {"description": version.description})
    Version.objects.bulk_create([skill.current for skill in skills], batch_size=500)
    first = Subquery(Version.objects.filter(skill=OuterRef("id")).values("id"))
    Skill.objects.filter(id__in=[skill.id for skill in skills]).update(shown=first)
    Skill.objects.filter(id__in=[skill.id for skill in skills if skill.live]).update(live=first)
    return list(
        Skill.objects.select_related("live", "shown").filter(id__in=[skill.id for skill in skills]).order_by("id")
    )


def update_skill(actor: str, name: str, changes: Mapping[str, Any], expected_revision: int | None = None) -> Skill:
    """`changes` has fields of `SkillSettings`; the others are unchanged."""
    with change(actor) as edit:
        skill = skill_to_change(name, expected_revision)
        _apply(edit, skill, changes)
    return skill


def update_skills(actor: str, names: Collection[str], changes: Mapping[str, Any]) -> None:
    with change(actor) as edit:
        for skill in _named(names):
            _apply(edit, skill, changes)


def set_access(actor: str, agent: str, *, grant: Collection[str] = (), revoke: Collection[str] = ()) -> None:
    """Edit allowlists from the agent's side. A skill that is open to everyone cannot be revoked here."""
    with change(actor) as edit:
        get_agent(agent)
        for skill in _named(grant):
            _apply(edit, skill, {"allowlist": [*skill.allowlist, agent]})
        for skill in _named(revoke):
            if EVERYONE in skill.allowlist:
                message = Text("{name} is open to every agent. Change that on the skill.", name=skill.name)
                raise Conflict.about("revoke", message)
            _apply(edit, skill, {"allowlist": [name for name in skill.allowlist if name != agent]})


def _apply(edit: Change, skill: Skill, changes: Mapping[str, Any]) -> None:
    before = {field: getattr(skill, field) for field in SkillSettings.model_fields}
    settings = SkillSettings.parse(before | dict(changes))
    if added := set(settings.allowlist) - {EVERYONE, *skill.allowlist}:
        check_agents(added, "allowlist")
    after = settings.model_dump() | {"allowlist": _tidy(settings.allowlist)}
    if after == before:
        return
    if before["require_evaluation"] and not after["require_evaluation"]:
        gate.require_admin(edit)
    for field, value in after.items():
        setattr(skill, field, value)
    if skill.archived:
        Rollout.objects.filter(skill=skill).delete()
    edit.save(skill)
    edit.record_difference("skill.update", before, after, skill=skill.name)


def _named(names: Collection[str]) -> list[Skill]:
    return [skill_to_change(name) for name in dict.fromkeys(names)]


def _tidy(allowlist: Collection[str]) -> list[str]:
    return [EVERYONE] if EVERYONE in allowlist else list(dict.fromkeys(allowlist))


def _check_free(names: Collection[str]) -> None:
    if reserved := RESERVED_NAMES.intersection(names):
        raise Invalid.about("name", Text("The name {name} is reserved.", name=min(reserved)))
    if taken := Skill.objects.filter(name__in=names).first():
        if taken.archived:
            raise Conflict.about(
                "name", Text("An archived skill is called {name}. Restore it instead.", name=taken.name)
            )
        raise Conflict.about("name", Text("A skill is already called {name}.", name=taken.name))
