"""The ways that people write parameters, read as the object schema that they mean."""

from typing import Any

from skills_app.core.schema.shapes import follow_pointer, is_pointer
from skills_app.core.values import jsontext

_HOLDS_SCHEMAS = {"properties", "patternProperties", "additionalProperties", "$defs", "definitions", "not", "if"}
_COMBINATORS = ("allOf", "anyOf", "oneOf")


def object_schema(written: dict[str, Any] | None) -> dict[str, Any]:
    """Accept nothing, a flat `{name: {description, required}}` map, or JSON Schema, which stays as it is."""
    schema = written or {}
    if all(isinstance(value, dict) for value in schema.values()) and not _HOLDS_SCHEMAS & schema.keys():
        schema = {"properties": schema}
    if "type" not in schema:
        schema = {"type": "object", **schema}
    return _lift_required(schema)


def _lift_required(schema: dict[str, Any]) -> dict[str, Any]:
    """Move each `required: true` from its property to the object's list."""
    if isinstance(schema.get("items"), dict):
        schema = schema | {"items": _lift_required(schema["items"])}
    properties, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(properties, dict) or not isinstance(required, list):
        return schema
    lifted, required = dict(properties), list(required)
    for name, written in properties.items():
        if not isinstance(written, dict):
            continue
        child = dict(written)
        if isinstance(child.get("required"), bool) and child.pop("required") and name not in required:
            required.append(name)
        lifted[name] = _lift_required(child)
    return schema | {"properties": lifted} | ({"required": required} if required else {})


def without(schema: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """The schema with these top-level arguments taken out, through root combinators and local references."""

    copied: list[str] = []

    def stripped(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        rest = dict(part)
        if (target := _target(part, schema)) is not None:
            # A copy, since a nested object may have the same definition and must keep its fields.
            copied.append(rest.pop("$ref"))
            rest["allOf"] = [target, *rest.get("allOf", ())]
        if "properties" in rest:
            rest["properties"] = {name: child for name, child in rest["properties"].items() if name not in names}
        if "required" in rest:
            rest["required"] = [name for name in rest["required"] if name not in names]
        return rest | {keyword: list(map(stripped, rest[keyword])) for keyword in _COMBINATORS if keyword in rest}

    shown = dict(stripped(schema))
    for reference in copied:
        _drop_if_unused(shown, reference)
    return shown


def _drop_if_unused(schema: dict[str, Any], reference: str) -> None:
    section, _, name = reference.removeprefix("#/").partition("/")
    if section in ("$defs", "definitions"):
        others = {key: part for key, part in schema[section].items() if key != name}
        if reference not in jsontext.dumps(schema | {section: others}):
            schema[section] = others


def declared(schema: dict[str, Any]) -> set[str]:
    """The top-level names that a schema declares, through root combinators and local references."""
    names: set[str] = set()
    seen: set[int] = set()
    pending: list[Any] = [schema]
    while pending:
        part = pending.pop()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        names.update(part.get("properties", ()), part.get("required", ()))
        pending += [child for keyword in _COMBINATORS for child in part.get(keyword, ())]
        pending += [part.get("then"), part.get("else"), _target(part, schema)]
    return names


def _target(part: dict[str, Any], root: dict[str, Any]) -> Any:
    try:
        return follow_pointer(root, part["$ref"]) if is_pointer(part.get("$ref")) else None
    except LookupError:  # relative to a nested $id
        return None
