"""Changing a stored skill: fetching it for a change, and adding versions to it."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import Max

from skills_app.accounts import policy
from skills_app.accounts.actor import Actor
from skills_app.accounts.policy import Verb
from skills_app.changes.transaction import Change, Scope, change, require_revision
from skills_app.core.errors import Conflict, Invalid
from skills_app.core.text import Text
from skills_app.models import Skill, Version
from skills_app.skills.drafts import Draft
from skills_app.skills.references import References, workflows_last
from skills_app.skills.selectors import get_skill, get_version


def skill_to_change(edit: Change, name: str, expected_revision: int | None = None) -> Skill:
    """Refuses an actor who may not change the skill, or who last saw an older revision of it."""
    skill = get_skill(edit.actor, name)
    policy.require(edit.actor, Verb.CHANGE, skill)
    require_revision(skill, expected_revision)
    return skill


def skill_to_release(edit: Change, name: str, expected_revision: int | None) -> Skill:
    """Like `skill_to_change`, but it also refuses an archived skill."""
    skill = skill_to_change(edit, name, expected_revision)
    require_unarchived(skill)
    return skill


def require_unarchived(skill: Skill) -> None:
    if skill.archived:
        raise Conflict(Text("{name} is archived.", name=skill.name), Text("Restore it first."))


def create_version(
    actor: Actor,
    name: str,
    changes: Mapping[str, Any],
    *,
    label: str = "",
    note: str = "",
    base: int | None = None,
    expected_revision: int | None = None,
) -> Version:
    """Saves a copy of the live version, or of version `base`, with these fields replaced. No caller gets it yet.

    A null field goes back to its default.
    """
    with change(actor, Scope.SKILLS) as edit:
        skill = skill_to_change(edit, name, expected_revision)
        references = References()
        original = skill.current if base is None else get_version(actor, skill, base)
        if changes.keys() >= original.data.keys():
            # The caller sent back a whole definition that it had read, with the defaults filled in. Keep only what it
            # changed, so that a default such as `kind` can still follow a new executor.
            changes = {field: value for field, value in changes.items() if value != original.data.get(field, ...)}
        definition = references.parse(original.definition.authored() | dict(changes))
        return add_version(edit, skill, Draft(definition, label, note, original.bundle), references)


def add_version(edit: Change, skill: Skill, draft: Draft, references: References | None = None) -> Version:
    return add_versions(edit, {skill: draft}, references)[0]


def add_versions(edit: Change, drafts: Mapping[Skill, Draft], references: References | None = None) -> list[Version]:
    """Give each of these skills a new version, in the same few queries however many there are."""
    if any(draft.definition.name != skill.name for skill, draft in drafts.items()):
        raise Invalid.about("name", Text("A skill's name never changes. Clone the skill instead."))
    newest = dict(Version.objects.filter(skill__in=list(drafts)).values_list("skill").annotate(Max("number")))
    versions = [
        draft.version(skill, newest[skill.id] + 1, edit.actor.name, skill.current.bundle)
        for skill, draft in drafts.items()
    ]
    references = references or References()
    for together in workflows_last(versions):
        for version in together:
            references.check_version(version)
        store_versions(edit, together)
    return versions


def store_versions(edit: Change, versions: Sequence[Version]) -> None:
    """Each must be of a different skill."""
    Version.objects.bulk_create(versions, batch_size=500)
    for version in versions:
        skill, base = version.skill, version.skill.current
        if skill.live is None:
            skill.shown = version
        changed = [field for field, value in version.data.items() if base.data.get(field) != value]
        edit.record(
            "version.create",
            skill=skill.name,
            before={"version": base.number} | {field: base.data.get(field) for field in changed},
            after={"version": version.number} | {field: version.data[field] for field in changed},
        )
    edit.save(*(version.skill for version in versions))
