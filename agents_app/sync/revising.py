"""What a file means for a skill that is already stored: nothing, a new version, or a release."""

from typing import Any

from agents_app.models.imports import Origin
from agents_app.sync.items import Item
from skills_app.core.text import Text
from skills_app.files.workflows import DERIVED_OPENING
from skills_app.models import Skill, Version
from skills_app.skills.bundles import Files
from skills_app.skills.drafts import Draft

# Sources never state these, so they outlive a change to the rest of the request.
_TUNED_BY_PEOPLE = ("success", "result_path", "error_path")


def merged_fields(item: Item, skill: Skill, derived: dict[str, Any]) -> dict[str, Any]:
    """The live definition with the file's changes, so that what people added in the console survives."""
    live = skill.current.definition.authored()
    baseline = _baseline(item, skill)
    stated = item.found.fields
    if baseline is None:
        taken, dropped = stated, live.keys() if item.found.authored else set()
    else:
        taken = {name: value for name, value in stated.items() if baseline.digests.get(name) != item.digests[name]}
        dropped = baseline.digests.keys() - item.digests.keys()
    merged = {name: value for name, value in live.items() if name not in dropped} | taken
    if item.found.parameters_implied and any(live.get("parameters", {}).get("properties", {}).values()):
        merged["parameters"] = live["parameters"]
    if "executor" in taken and item.found.shape == "operation":
        tuned = {key: value for key, value in live.get("executor", {}).items() if key in _TUNED_BY_PEOPLE}
        merged["executor"] = taken["executor"] | tuned
    if derived and "description" not in stated:
        rewritten = not live["description"].startswith(DERIVED_OPENING)
        merged["description"] = live["description"] if rewritten else derived["description"]
    return merged


def settle(item: Item, skill: Skill, draft: Draft) -> None:
    """Decide between the draft and a stored version that says the same."""
    item.proposal = draft
    if _says_the_same(skill.current, draft):
        item.version = skill.current
    elif (waiting := _waiting_version(item, skill)) and _says_the_same(waiting, draft):
        item.version = waiting
    else:
        item.draft = draft
        if edited := _edits_replaced(item, skill, draft):
            item.warn(Text("The file replaces what was edited here in: {fields}.", fields=", ".join(edited)))


def was_withdrawn(skill: Skill, version: Version) -> bool:
    """Whether callers were given this version or a later one, which may hold its changes, and no longer are."""
    since = skill.versions.filter(number__gte=version.number).exclude(id=skill.current.id)
    return any(later.was_released for later in since.defer("data"))


def was_passed_over(skill: Skill, origin: Origin) -> bool:
    """Whether another version was published over an upstream change that still waited, so that it is offered again."""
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
    """What the last import stored, unless that or a later version is being served."""
    last = item.origins[-1].version if item.origins else None
    return last if last and last.number > skill.current.number else None


def _baseline(item: Item, skill: Skill) -> Origin | None:
    """The last import that the live version descends from. One that was never published is not it."""
    for origin in reversed(item.origins):
        if origin.version_id == skill.current.id:
            return origin
    earlier = (origin for origin in reversed(item.origins) if origin.version.number < skill.current.number)
    return next((origin for origin in earlier if origin.version.retired_at), None)


def _says_the_same(version: Version, draft: Draft) -> bool:
    files = draft.files
    same_files = not isinstance(files, Files) or version.bundle_id == (files.digest if files.contents else None)
    return same_files and draft.label in ("", version.label) and version.data == draft.definition.data()


def _edits_replaced(item: Item, skill: Skill, draft: Draft) -> list[str]:
    if not item.origins or item.origins[-1].version_id == skill.current.id or not (baseline := _baseline(item, skill)):
        return []
    imported, new = baseline.version.data, draft.definition.data()
    return [name for name, value in skill.current.data.items() if value not in (imported.get(name), new.get(name))]
