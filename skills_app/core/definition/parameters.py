"""A definition's `parameters`: reading their short forms, listing their names, and hiding the bound ones."""

from typing import Any

from skills_app.core.schema import references
from skills_app.core.schema.shapes import follow_pointer, is_pointer

# A mapping with one of these keys is a schema, and not a list of parameters by name.
_SCHEMA_KEYWORDS = {"properties", "patternProperties", "additionalProperties", "$defs", "definitions", "not", "if"}
_COMBINATORS = ("allOf", "anyOf", "oneOf")


def object_schema(written: dict[str, Any] | None) -> dict[str, Any]:
    """The parameters as an object schema. They may be written as JSON Schema, as `{name: schema}`, or not at all."""
    schema = written or {}
    if all(isinstance(value, dict) for value in schema.values()) and not _SCHEMA_KEYWORDS & schema.keys():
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


def without_arguments(schema: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """The schema with these top-level arguments removed, even where a `$ref`, `allOf` or the like declares them."""

    def stripped(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        rest = dict(part)
        if (target := _target(part, schema)) is not None:
            # Strip a copy of the target. A nested object may refer to the same target, and must keep all its fields.
            del rest["$ref"]
            rest["allOf"] = [target, *rest.get("allOf", ())]
        if "properties" in rest:
            rest["properties"] = {name: child for name, child in rest["properties"].items() if name not in names}
        if "required" in rest:
            rest["required"] = [name for name in rest["required"] if name not in names]
        return rest | {keyword: list(map(stripped, rest[keyword])) for keyword in _COMBINATORS if keyword in rest}

    # An entry of `$defs` that is no longer used would still show the removed arguments.
    return references.excerpt(stripped(schema), whole=schema)


def declared(schema: dict[str, Any]) -> set[str]:
    """The names of the top-level arguments, including those that a `$ref`, `allOf` or the like declares."""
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
    except LookupError:  # The reference is relative to a nested `$id`.
        return None
