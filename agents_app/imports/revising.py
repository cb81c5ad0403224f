"""What a file means for a skill that is already stored: nothing, a new version, or a release."""

from typing import Any

from agents_app.imports.items import Item
from agents_app.models.imports import Origin
from agents_app.releases import rollout_of
from skills_app.core.text import Text
from skills_app.importers.workflows import DERIVED_OPENING
from skills_app.models import AuditRecord, Skill, Version
from skills_app.services.bundles import Files
from skills_app.services.skills import Draft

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
        changed = {name: value for name, value in stated.items() if baseline.digests.get(name) != item.digests[name]}
        taken, dropped = stated if item.found.authored else changed, baseline.digests.keys() - item.digests.keys()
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
    """Whether the version was served and then rolled back, replaced, or stopped by the guard."""
    rollout = rollout_of(skill) if version.id != skill.live_id else None
    if version.id == skill.live_id or (rollout and rollout.version_id == version.id):
        return False
    return version.number in _numbers_in_audit(skill, "live_version") | _numbers_in_audit(
        skill, "version", "rollout.set"
    )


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
    """What the last import stored, unless that is what is being served."""
    return item.origins[-1].version if item.origins and item.origins[-1].version_id != skill.current.id else None


def _baseline(item: Item, skill: Skill) -> Origin | None:
    """The last import that the live version descends from. One that was never published is not it."""
    for origin in reversed(item.origins):
        if origin.version_id == skill.current.id:
            return origin
    if not item.origins:
        return None
    served = {number for number in _numbers_in_audit(skill, "live_version") if number < skill.current.number}
    return next((origin for origin in reversed(item.origins) if origin.version.number in served), None)


def _numbers_in_audit(skill: Skill, key: str, action: str = "skill.") -> set[int]:
    afters = AuditRecord.objects.filter(skill=skill.name, action__startswith=action).values_list("after", flat=True)
    return {after[key] for after in afters if after and after.get(key)}


def _says_the_same(version: Version, draft: Draft) -> bool:
    files = draft.files
    same_files = not isinstance(files, Files) or version.bundle_id == (files.digest if files.contents else None)
    return same_files and draft.label in ("", version.label) and version.data == draft.definition.data()


def _edits_replaced(item: Item, skill: Skill, draft: Draft) -> list[str]:
    if not item.origins or item.origins[-1].version_id == skill.current.id or not (baseline := _baseline(item, skill)):
        return []
    imported, new = baseline.version.data, draft.definition.data()
    return [name for name, value in skill.current.data.items() if value not in (imported.get(name), new.get(name))]
