"""Creating skills, and deciding whether and for whom they are on."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, Subquery

from agents_app.agents.registry import check_agents, get_agent
from agents_app.models import Rollout
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb, require
from skills_app.changes.transaction import Change, change
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.core.values.jsontext import storable
from skills_app.core.values.typed_input import Strict
from skills_app.models import Connection, Skill, Version
from skills_app.models.skills import EVERYONE
from skills_app.skills.lookup import Draft, References, get_skill, skill_to_change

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
    actor: Actor,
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
        version = item.draft.version(skill, 1, edit.actor.name)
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


def update_skill(actor: Actor, name: str, changes: Mapping[str, Any], expected_revision: int | None = None) -> Skill:
    """`changes` has fields of `SkillSettings`; the others are unchanged."""
    with change(actor) as edit:
        _apply(edit, [(skill_to_change(name, expected_revision), changes)])
        return get_skill(name)


def update_skills(actor: Actor, names: Collection[str], changes: Mapping[str, Any]) -> None:
    with change(actor) as edit:
        _apply(edit, [(skill, changes) for skill in _named(names)])


def set_access(actor: Actor, agent: str, *, grant: Collection[str] = (), revoke: Collection[str] = ()) -> None:
    """Edit allowlists from the agent's side. A skill that is open to everyone cannot be revoked here."""
    with change(actor) as edit:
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
        after = settings.model_dump() | {"allowlist": _tidy(settings.allowlist)}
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
    return [found.get(name) or get_skill(name) for name in dict.fromkeys(names)]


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
