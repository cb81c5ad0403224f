"""What a file means for a skill that is already stored: nothing, a new version, or a release."""

from agents_app.models.imports import Origin
from agents_app.sync.items import Item
from skills_app.core.text import Text
from skills_app.models import Skill, Version
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft


def settle(item: Item, skill: Skill, draft: Draft, replaced_edits: list[str]) -> None:
    """Plan to store the draft, unless a stored version is already the same."""
    item.proposal = draft
    if _says_the_same(skill.current, draft):
        item.version = skill.current
        return
    if (waiting := _waiting_version(item, skill)) and _says_the_same(waiting, draft):
        item.version = waiting
    else:
        item.draft = draft
    if replaced_edits:
        item.warn(Text("The file replaces what was edited here in: {fields}.", fields=", ".join(replaced_edits)))


def was_withdrawn(skill: Skill, version: Version) -> bool:
    """Whether this version was served and then taken back. A later version counts too, as it may hold its changes."""
    since = skill.versions.filter(number__gte=version.number).exclude(id=skill.current.id)
    return any(later.was_released for later in since.defer("data"))


def was_passed_over(skill: Skill, origin: Origin) -> bool:
    """Whether a newer version was published while this upstream change waited. If so, the change is offered again."""
    return origin.offered and not origin.version.was_released and origin.version.number < skill.current.number


def warn_of_ignored_config(item: Item, skill: Skill) -> None:
    found = item.found
    if found.enabled is not None and found.enabled != skill.enabled:
        off = Text("It is switched off here and stays off: the config applies only when a skill is created.")
        on = Text("It is switched on here and stays on: the config applies only when a skill is created.")
        item.warn(on if skill.enabled else off)
    elif found.enabled is None and not skill.enabled:
        item.warn(Text("It is switched off here and stays off."))
    if found.allowlist is not None and set(found.allowlist) != set(skill.allowlist):
        item.warn(Text("Its allowlist here differs and stays: the config applies only when a skill is created."))


def _waiting_version(item: Item, skill: Skill) -> Version | None:
    """The version that the last import stored, if it is newer than the live one."""
    last = item.origins[-1].version if item.origins else None
    return last if last and last.number > skill.current.number else None


def _says_the_same(version: Version, draft: Draft) -> bool:
    files = draft.files
    same_files = not isinstance(files, Files) or version.bundle_id == (files.digest if files.contents else None)
    return same_files and draft.label in ("", version.label) and version.data == draft.definition.data()
