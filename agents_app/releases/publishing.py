"""Changing which version is live: publishing and rolling back."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

from django.utils import timezone

from agents_app.models import Rollout, Watch
from agents_app.models.imports import Origin
from agents_app.releases import gate
from agents_app.releases.rollouts import describe_rollout, rollout_of
from skills_app.accounts.actor import Actor
from skills_app.changes.change_set import ChangeSet
from skills_app.changes.transaction import Change
from skills_app.changes.writes import Batch, SkillWrite
from skills_app.core.definition.diff import FieldChange, changed_fields
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.models import Skill, Version
from skills_app.skills.drafts import Draft
from skills_app.skills.editing import add_versions, require_unarchived, store_versions
from skills_app.skills.lookup import version_numbered, versions_numbered
from skills_app.skills.references import References, workflows_last
from skills_app.skills.selectors import get_skill

PUBLISH, ROLLBACK = "skill.publish", "skill.rollback"


class Publication(Strict):
    version: int
    override: gate.Override = ""


class Terms(NamedTuple):
    """How a version is to go live."""

    override: str = ""
    guard: bool = True
    """Whether a publish is watched for a day."""
    taken_from: Version | None = None
    """The older version from which all that it changes was copied. If that was once live, this is a rollback."""

    def is_rollback(self, version: Version) -> bool:
        """A rollback needs no evaluation."""
        return version == version.skill.live or gate.is_rollback(version.skill, self.taken_from or version)


class Amendment(NamedTuple):
    """The fields to replace in a skill's live version, and the new version's note and label."""

    changes: Mapping[str, Any]
    note: str
    label: str = ""


class Publish(SkillWrite):
    """Serve a stored version to everyone, ending any rollout. The skill's gate applies, as for any release."""

    kind: Literal["publish"] = "publish"
    version: int
    guard: bool = True
    override: str = ""

    related = ("live", "shown", "rollout")

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        return changed_fields(_release_of(skills[self.skill]), {"live_version": self.version})

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        by_skill = {batch.skills[write.skill]: write for write in writes}
        for skill in by_skill:
            require_unarchived(skill)
        versions = versions_numbered({skill: write.version for skill, write in by_skill.items()})
        make_live(
            batch.edit, {versions[skill]: Terms(write.override, write.guard) for skill, write in by_skill.items()}
        )


class RollBack(SkillWrite):
    """Make an earlier version live. With `only="description"`, take its description and keep the other live fields.

    If that version was never live, this counts as a publish, so it has to pass the gate.
    """

    kind: Literal["roll_back"] = "roll_back"
    version: int
    only: Literal["description"] | None = None
    override: str = ""

    related = ("live", "shown", "rollout")

    def diff(self, skills: Mapping[str, Skill]) -> list[FieldChange]:
        skill = skills[self.skill]
        if not self.only:
            return changed_fields(_release_of(skill), {"live_version": self.version})
        before = {"description": skill.current.description, "rollout": describe_rollout(rollout_of(skill))}
        return changed_fields(before, {"description": version_numbered(skill, self.version).description})

    @classmethod
    def apply_all(cls, writes: Sequence[Self], batch: Batch) -> None:
        for write in writes:
            write._apply(batch.edit, batch.skills[write.skill])

    def _apply(self, edit: Change, skill: Skill) -> None:
        require_unarchived(skill)
        version = version_numbered(skill, self.version)
        if skill.live is None or version.number > skill.live.number:
            raise Invalid.about("version", Text("Roll back to a version before the live one, or publish this one."))
        description = version.definition.description
        if not self.only:
            make_live(edit, {version: Terms(self.override, guard=False)})
        elif description == skill.live.definition.description:
            make_live(edit, {version_numbered(skill, skill.live.number): Terms()})
        else:
            amendment = Amendment({"description": description}, f"↩ v{version.number}")
            amend(edit, {skill: amendment}, Terms(self.override, taken_from=version))


def publish(
    actor: Actor, name: str, number: int, expected_revision: int | None = None, override: str = "", guard: bool = True
) -> Skill:
    write = Publish.parse({"skill": name, "version": number, "override": override, "guard": guard})
    ChangeSet.of(write, expected_revision).apply(actor)
    return get_skill(actor, name)


def roll_back(
    actor: Actor,
    name: str,
    number: int,
    only: str | None = None,
    expected_revision: int | None = None,
    override: str = "",
) -> Skill:
    write = RollBack.parse({"skill": name, "version": number, "only": only, "override": override})
    ChangeSet.of(write, expected_revision).apply(actor)
    return get_skill(actor, name)


def _release_of(skill: Skill) -> dict[str, Any]:
    return {"live_version": skill.live.number if skill.live else None, "rollout": describe_rollout(rollout_of(skill))}


def make_live(edit: Change, versions: Mapping[Version, Terms]) -> None:
    """Serve each version to everyone, ending any rollout. Each must be of a different skill.

    No other write can start meanwhile, so a thousand versions take the same few queries as one.
    """
    due = [version for version in versions if version != version.skill.live or rollout_of(version.skill)]
    for together in workflows_last(due):
        references, actions, watches = References(), [], []
        for version in together:
            skill, terms = version.skill, versions[version]
            references.check_version(version)
            if terms.is_rollback(version):
                actions.append(ROLLBACK)
                continue
            gate.pass_gate(edit, skill, version, terms.override)
            actions.append(PUBLISH)
            if terms.guard and skill.live:
                watches.append(Watch(skill=skill, version=version, earlier=skill.live))
        for version, action, (before, after) in zip(together, actions, serve(edit, together), strict=True):
            edit.record(action, skill=version.skill.name, before=before, after=after)
        Watch.objects.bulk_create(watches, batch_size=500)


def serve(edit: Change, versions: Sequence[Version]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Make the versions live, with no checks. Returns what each skill served before and after, for the audit log."""
    skills = [version.skill for version in versions]
    served = [(_release_of(each.skill), {"live_version": each.number, "rollout": None}) for each in versions]
    replaced = [version.skill for version in versions if version.skill.live not in (None, version)]
    Rollout.objects.filter(skill__in=skills).delete()
    Version.objects.filter(id__in=[skill.current.id for skill in replaced]).update(retired_at=timezone.now())
    Watch.objects.filter(skill__in=replaced).delete()
    for version in versions:
        version.skill.live = version.skill.shown = version
    edit.save(*skills)
    return served


def amend(edit: Change, amendments: Mapping[Skill, Amendment], terms: Terms) -> None:
    """Publish a copy of each skill's live version, with some fields replaced.

    Each version that was waiting for release is then copied too, so that it is still newer than the live one. The copy
    gets the same changes, except in fields that it had changed itself.
    """
    references = References()
    drafts = {
        skill: Draft(references.parse(skill.current.definition.authored() | dict(changes)), label, note)
        for skill, (changes, note, label) in amendments.items()
    }
    versions = [version for version in add_versions(edit, drafts, references) if version.skill.live]
    for version in versions:
        if not terms.override.strip() and not terms.is_rollback(version) and gate.is_closed(version.skill, version):
            # The usual advice is to evaluate the version, but the refusal rolls back the transaction that created it.
            raise gate.Closed(
                Text("{name} requires an evaluation, so this change cannot go live at once.", name=version.skill.name),
                Text("Make it in the editor, evaluate the new version, then publish that."),
            )
    overtaken = [(old, version.skill.current) for version in versions for old in _waiting_before(version)]
    make_live(edit, dict.fromkeys(versions, terms))
    for old, was_live in overtaken:
        skill, changes = old.skill, amendments[old.skill].changes
        untouched = {field: new for field, new in changes.items() if old.data.get(field) == was_live.data.get(field)}
        draft = Draft(Definition.model_validate(old.data | untouched), old.label, old.note)
        copy = draft.version(skill, skill.versions.count() + 1, old.author, old.bundle)
        store_versions(edit, [copy])
        Origin.objects.filter(skill=skill, version=old).update(version=copy)


def _waiting_before(newest: Version) -> list[Version]:
    """The drafts and upstream changes that lie between the live version and this one."""
    skill = newest.skill
    if newest.number == skill.current.number + 1:
        return []
    offered = skill.versions.filter(id__in=Origin.objects.offers().filter(skill=skill).values("version"))
    waiting = list((skill.drafts() | offered).exclude(id=newest.id).order_by("number"))
    for version in waiting:
        version.skill = skill
    return waiting
