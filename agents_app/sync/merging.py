"""Combines a changed file with what people have edited in the console since the last import."""

from dataclasses import dataclass, field
from typing import Any

from agents_app.models.imports import Origin
from agents_app.sync.items import Item
from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Invalid
from skills_app.core.values.merge import ABSENT, merge, same
from skills_app.files.skill_folders.workflows import DERIVED_OPENING
from skills_app.models import Skill

# An OpenAPI document never states these, so they are kept when the rest of the request changes.
_SET_ONLY_BY_PEOPLE = ("success", "result_path", "error_path", "poll")
_SCHEMA_FIELDS = ("parameters", "returns")
_IS_REQUIRED = "(required)"


@dataclass
class Combined:
    fields: dict[str, Any]
    """A definition that has not been checked yet."""
    replaced: list[str] = field(default_factory=list)
    """Where an edit was lost, such as `parameters.properties.id.type`."""
    file_values: dict[str, Any] = field(default_factory=dict)
    """What the file says, for each field in which edits were mixed with it. See `Origin.file_values`."""


def combinations(item: Item, skill: Skill, derived: dict[str, Any]) -> list[Combined]:
    """The live definition with the file's changes, in order of preference.

    The first keeps every edit that the file did not also change, at any depth. Two valid edits can make an invalid
    definition together, so the last takes the file's whole value for each field that the file changed.
    """
    baseline = _baseline(item, skill)
    changed = _changed_in_file(item, skill, baseline)
    whole = _with_whole_values(item, skill, changed, derived)
    live = skill.current.definition.data()
    edited = {name: base for name in changed if (base := _before_edits(item, skill, baseline, name)) != live.get(name)}
    if not edited:
        return [whole]
    try:
        from_file = Definition.parse(whole.fields).data()  # With defaults filled in, like the other two sides.
    except Invalid:
        return [whole]
    merged = Combined(dict(whole.fields), file_values=dict(whole.file_values))
    for name, base in edited.items():
        if from_file[name] == live[name]:
            continue
        whole.replaced.append(name)
        if name not in item.found.fields or not _can_merge(name, base, from_file[name], live[name]):
            merged.replaced.append(name)
            continue
        value, clashes = _merge_field(name, base, from_file[name], live[name])
        merged.replaced += clashes
        if value != from_file[name]:
            merged.fields[name], merged.file_values[name] = value, from_file[name]
    return [merged, whole] if merged.fields != whole.fields else [merged]


def with_edits(applied: dict[str, Any], from_file: dict[str, Any], served: dict[str, Any]) -> dict[str, Any]:
    """The served definition with what the file changed since it was applied. All three have every field."""
    merged = {}
    for name, value in from_file.items():
        base, now = applied.get(name, value), served.get(name, value)
        if same(base, value):
            merged[name] = now
        elif _can_merge(name, base, value, now):
            merged[name] = _merge_field(name, base, value, now)[0]
        else:
            merged[name] = value
    return merged


def _baseline(item: Item, skill: Skill) -> Origin | None:
    """The last import that the live version is based on. An import that was never published does not count."""
    for origin in reversed(item.origins):
        if origin.version_id == skill.current.id:
            return origin
    earlier = (origin for origin in reversed(item.origins) if origin.version.number < skill.current.number)
    return next((origin for origin in earlier if origin.version.retired_at), None)


def _changed_in_file(item: Item, skill: Skill, baseline: Origin | None) -> list[str]:
    """The fields that the file added, changed or dropped since the baseline."""
    stated, live = item.found.fields, skill.current.definition.authored()
    if baseline is None:
        return [*(live | stated)] if item.found.authored else [*stated]
    return [name for name in live | stated if baseline.digests.get(name) != item.digests.get(name)]


def _with_whole_values(item: Item, skill: Skill, changed: list[str], derived: dict[str, Any]) -> Combined:
    live, stated = skill.current.definition.authored(), item.found.fields
    fields = {name: value for name, value in live.items() if name not in changed}
    fields |= {name: stated[name] for name in changed if name in stated} | {"name": item.name}
    file_values = {}
    if item.found.parameters_implied and any(live.get("parameters", {}).get("properties", {}).values()):
        fields["parameters"], file_values["parameters"] = live["parameters"], stated["parameters"]
    if "executor" in changed and item.found.shape == "operation":
        fields["executor"] = stated["executor"] | {
            key: value for key, value in live.get("executor", {}).items() if key in _SET_ONLY_BY_PEOPLE
        }
    if derived and "description" not in stated:
        rewritten = not live["description"].startswith(DERIVED_OPENING)
        fields["description"] = live["description"] if rewritten else derived["description"]
    return Combined(fields, file_values=file_values)


def _before_edits(item: Item, skill: Skill, baseline: Origin | None, name: str) -> Any:
    """What the field would hold if nobody had edited it. `ABSENT` if a person set it and no file did.

    The baseline's own version may hold edits that survived that import. So the value is taken from the first import
    whose file stated the same value.
    """
    definition = skill.current.definition
    digest = baseline.digests.get(name) if baseline else None
    if digest is None and name not in definition.authored():
        return definition.data().get(name)
    first = next((origin for origin in item.origins if origin.digests.get(name) == digest), None)
    if first is None:
        return ABSENT
    version = skill.current if first.version_id == skill.current.id else first.version
    if digest is None and version.number > 1:
        return ABSENT
    return first.file_values.get(name, version.definition.data().get(name))


def _can_merge(name: str, base: Any, from_file: Any, live: Any) -> bool:
    """Only mappings have parts to merge, and executors of different types have no parts in common."""
    sides = (base, from_file, live)
    if base is ABSENT or not all(isinstance(side, dict) for side in sides):
        return False
    return name != "executor" or len({side["type"] for side in sides}) == 1


def _merge_field(name: str, base: Any, from_file: Any, live: Any) -> tuple[Any, list[str]]:
    """The merged value, and the places where both sides changed it. The file wins there."""
    sides = [_mark_required(side) if name in _SCHEMA_FIELDS else side for side in (base, from_file, live)]
    merged = merge(*sides)
    clashes = [".".join((name, *clash.path)) for clash in merged.clashes]
    for marked, original in zip(sides[1:], (from_file, live), strict=True):
        if merged.value == marked:
            return original, clashes  # Keeps its order of `required`.
    return _list_required(merged.value) if name in _SCHEMA_FIELDS else merged.value, clashes


def _mark_required(schema: Any) -> Any:
    """Move each name in a `required` list onto its property, so that the names merge one by one."""
    if not isinstance(schema, dict):
        return schema
    marked = {key: _mark_required(value) for key, value in schema.items()}
    properties, required = marked.get("properties"), marked.get("required")
    if isinstance(properties, dict) and isinstance(required, list):
        del marked["required"]
        for name in required:
            if isinstance(name, str) and isinstance(properties.get(name), dict):
                properties[name][_IS_REQUIRED] = True
            else:
                marked.setdefault("required", []).append(name)
    return marked


def _list_required(schema: Any) -> Any:
    """Undo `_mark_required`."""
    if not isinstance(schema, dict):
        return schema
    listed = {key: _list_required(value) for key, value in schema.items() if key != _IS_REQUIRED}
    if isinstance(properties := schema.get("properties"), dict):
        marked = [name for name, child in properties.items() if isinstance(child, dict) and _IS_REQUIRED in child]
        if marked:
            listed["required"] = list(dict.fromkeys([*marked, *listed.get("required", [])]))
    return listed
