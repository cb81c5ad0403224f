"""Creating skills."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from django.db.models import OuterRef, Subquery

from agents_app.agents.allowlists import check_entries, tidy_allowlist
from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Thing, Verb
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Change, Scope, change
from skills_app.changes.writes import Batch
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.core.values.names import DEFAULT_TEAM, RESERVED_NAMES
from skills_app.models import Skill, Version
from skills_app.skills.drafts import Draft
from skills_app.skills.lookup import skill_named
from skills_app.skills.references import References
from skills_app.skills.selectors import get_skill
from skills_app.skills.version_writes import VersionWrite


@dataclass(frozen=True)
class NewSkill:
    draft: Draft
    allowlist: Sequence[str] = ()
    enabled: bool = True
    publish: bool = True
    team: str = DEFAULT_TEAM


class CreateSkill(VersionWrite):
    """Create a skill. With `publish`, its first version is live."""

    kind: Literal["create_skill"] = "create_skill"
    allowlist: list[str] = []
    enabled: bool = True
    publish: bool = True
    files_of: str = ""
    """When cloning, the skill whose bundled files the new one shares."""
    team: str = ""
    """By default the actor's only team, else the default one."""

    creates = True

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        settings = {"allowlist": self.allowlist, "enabled": self.enabled, "live_version": 1 if self.publish else None}
        return changed_fields({}, self.shown() | settings)

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        actor = batch.edit.actor
        teams = {wanted: policy.team_for_new(actor, Thing.SKILL, wanted) for wanted in {write.team for write in writes}}
        add_skills(batch.edit, [write._new_skill(actor, teams[write.team]) for write in writes], batch.references)

    def _new_skill(self, actor: Actor, team: str) -> NewSkill:
        draft = self.draft_by(actor)
        if self.files_of:
            original = get_skill(actor, self.files_of)
            if original.team_id != team:  # Otherwise a viewer could run another team's code.
                policy.require(actor, Verb.CHANGE, original)
            draft = replace(draft, files=original.current.bundle)
        return NewSkill(draft, self.allowlist, self.enabled, self.publish, team)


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
    team: str = "",
) -> Skill:
    """When cloning, `files_of` names the skill whose bundled files the new one shares."""
    team = policy.team_for_new(actor, Thing.SKILL, team)
    with change(actor, Scope.SKILLS) as edit:
        draft = Draft(References().parse(data), label, note)
        write = CreateSkill.of(
            draft, allowlist=list(allowlist), enabled=enabled, publish=publish, files_of=files_of, team=team
        )
        ChangeSet.of(write).apply_in(edit, References())
        return skill_named(draft.definition.name)


def add_skills(edit: Change, new: Sequence[NewSkill], references: References | None = None) -> None:
    """Store all of these skills or none, in the same few queries however many there are."""
    definitions = [item.draft.definition for item in new]
    references = references or References(definitions)
    _check_free(edit.actor, [definition.name for definition in definitions])
    check_entries({entry for item in new for entry in item.allowlist})
    for item, definition in zip(new, definitions, strict=True):
        references.place(definition.name, item.team)
    skills = Skill.objects.bulk_create(
        Skill(
            name=definition.name,
            enabled=item.enabled,
            team_id=item.team,
            allowlist=tidy_allowlist(item.allowlist, item.team),
            stamp=edit.revision,
        )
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


def _check_free(actor: Actor, names: Collection[str]) -> None:
    if reserved := RESERVED_NAMES.intersection(names):
        raise Invalid.about("name", Text("The name {name} is reserved.", name=min(reserved)))
    if taken := Skill.objects.filter(name__in=names).first():
        if taken.archived and policy.may(actor, Verb.READ, taken):
            raise Conflict.about(
                "name", Text("An archived skill is called {name}. Restore it instead.", name=taken.name)
            )
        raise Conflict.about("name", Text("A skill is already called {name}.", name=taken.name))
