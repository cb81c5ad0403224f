"""Changing which version is live: publishing and rolling back."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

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
from skills_app.skills.editing import add_version, require_unarchived, store_version
from skills_app.skills.lookup import version_numbered
from skills_app.skills.references import References
from skills_app.skills.selectors import get_skill

PUBLISH, ROLLBACK = "skill.publish", "skill.rollback"


class Publication(Strict):
    version: int
    override: gate.Override = ""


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
        for write in writes:
            skill = batch.skills[write.skill]
            require_unarchived(skill)
            make_live(batch.edit, skill, version_numbered(skill, write.version), write.override, guard=write.guard)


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
            make_live(edit, skill, version, self.override, guard=False)
        elif description == skill.live.definition.description:
            make_live(edit, skill, skill.live)
        else:
            note = f"↩ v{version.number}"
            amend(edit, skill, {"description": description}, note, override=self.override, taken_from=version)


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


def make_live(
    edit: Change,
    skill: Skill,
    version: Version,
    override: str = "",
    taken_from: Version | None = None,
    *,
    guard: bool = True,
) -> None:
    """Serve this version to everyone, ending any rollout.

    If all that `version` changes was copied from an older version, pass that one as `taken_from`. Where the older one
    was once live, this counts as a rollback, which needs no evaluation. With `guard`, a publish is watched for a day.
    """
    earlier = skill.live
    if version == earlier and rollout_of(skill) is None:
        return
    References().check_version(version)
    is_rollback = version == skill.live or gate.is_rollback(skill, taken_from or version)
    if not is_rollback:
        gate.pass_gate(edit, skill, version, override)
    before, after = serve(edit, skill, version)
    if guard and earlier and not is_rollback:
        Watch.objects.create(skill=skill, version=version, earlier=earlier)
    edit.record(ROLLBACK if is_rollback else PUBLISH, skill=skill.name, before=before, after=after)


def serve(edit: Change, skill: Skill, version: Version) -> tuple[dict[str, Any], dict[str, Any]]:
    """Make the version live, with no checks. Returns what was served before and after, for the audit record."""
    before = _release_of(skill)
    Rollout.objects.filter(skill=skill).delete()
    if skill.live and skill.live != version:
        Version.objects.filter(id=skill.live.id).update(retired_at=timezone.now())
        Watch.objects.filter(skill=skill).delete()
    skill.live = skill.shown = version
    edit.save(skill)
    return before, {"live_version": version.number, "rollout": None}


def amend(
    edit: Change,
    skill: Skill,
    changes: Mapping[str, Any],
    note: str,
    *,
    label: str = "",
    override: str = "",
    taken_from: Version | None = None,
) -> None:
    """Publish a copy of the live version with these fields replaced.

    Each version that was waiting for release is then copied too, so that it is still newer than the live one. The copy
    gets the same changes, except in fields that it had changed itself.
    """
    live, references = skill.current, References()
    offered = skill.versions.filter(id__in=Origin.objects.offers().filter(skill=skill).values("version"))
    waiting = list((skill.drafts() | offered).order_by("number"))
    definition = references.parse(live.definition.authored() | dict(changes))
    version = add_version(edit, skill, Draft(definition, label, note), references)
    if skill.live is None:
        return
    try:
        make_live(edit, skill, version, override, taken_from)
    except gate.Closed:
        # The usual advice is to evaluate the version, but the refusal rolls back the transaction that created it.
        raise gate.Closed(
            Text("{name} requires an evaluation, so this change cannot go live at once.", name=skill.name),
            Text("Make it in the editor, evaluate the new version, then publish that."),
        ) from None
    for old in waiting:
        untouched = {field: value for field, value in changes.items() if old.data.get(field) == live.data.get(field)}
        draft = Draft(Definition.model_validate(old.data | untouched), old.label, old.note)
        copy = draft.version(skill, skill.versions.count() + 1, old.author, old.bundle)
        store_version(edit, skill, copy)
        Origin.objects.filter(skill=skill, version=old).update(version=copy)
