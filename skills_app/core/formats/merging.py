"""Flattens `allOf`, `anyOf` and `oneOf` into one schema. It may accept more values than before, but never fewer."""

from typing import Any

from skills_app.core.schema.references import target
from skills_app.core.schema.walk import Schema, as_schema, described, types_of, without

CHOICES = ("anyOf", "oneOf")
_NOT_AT_ROOT = ("enum", "const", "not")


def intersection(node: Schema, definitions: Schema, seen: set[str] | None = None) -> Schema:
    """The node with its own `$ref` and `allOf` merged in, but not those of its properties.

    Each reference that is followed is added to `seen`, and one that is already there is skipped.
    """
    if "$ref" not in node and "allOf" not in node:
        return node
    seen = set() if seen is None else seen
    parts = [as_schema(part) for part in node.get("allOf", [])]
    if "$ref" in node and node["$ref"] not in seen:
        seen.add(node["$ref"])
        parts.insert(0, target(node, definitions))
    merged = without(node, "$ref", "allOf")
    for part in parts:
        merged = _both(merged, intersection(part, definitions, seen))
    return merged


def alternatives(node: Schema) -> list[Schema]:
    return [as_schema(branch) for branch in node.get("anyOf") or node.get("oneOf") or []]


def one_object(node: Schema, definitions: Schema, seen: set[str] | None = None) -> Schema:
    """An object with every property that any of the node's alternatives has."""
    seen = set() if seen is None else seen
    node = intersection(node, definitions, seen)
    branches = [one_object(branch, definitions, seen) for branch in alternatives(node)]
    branches = [branch for branch in branches if "object" in (types_of(branch) or ["object"])]
    base = without(node, *CHOICES)
    if not branches:
        return base
    own = base.get("properties", {})
    wanted = [branch.get("required", []) for branch in branches]
    always = [name for name in wanted[0] if all(name in names for names in wanted)]
    offered = {name: shape for name, shape in _either(branches).items() if name not in own}
    merged = _both(base, {"properties": offered, **({"required": always} if always else {})})
    return described(merged, _choice_in_words(wanted, always))


def object_root(schema: Schema) -> Schema:
    """The schema as a plain object with properties, which every format but MCP requires at the root."""
    if not any(keyword in schema for keyword in ("$ref", "allOf", *CHOICES, *_NOT_AT_ROOT)):
        root = schema
    else:
        root = without(one_object(schema, schema.get("$defs", {})), *_NOT_AT_ROOT)
    return {**root, "type": "object", "properties": root.get("properties", {})}


def loosened_at_root(schema: Schema) -> list[str]:
    """The keywords that `object_root` has to drop."""
    root = intersection(schema, schema.get("$defs", {}))
    return [keyword for keyword in (*CHOICES, *_NOT_AT_ROOT) if keyword in root]


def _both(first: Schema, second: Schema) -> Schema:
    merged = {**first, **{key: value for key, value in second.items() if key not in first}}
    if "properties" in first and "properties" in second:
        merged["properties"] = dict(first["properties"])
        for name, shape in second["properties"].items():
            earlier = merged["properties"].setdefault(name, shape)
            if earlier != shape:
                merged["properties"][name] = {"allOf": [earlier, shape]}
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    return merged


def _either(branches: list[Schema]) -> Schema:
    """The properties of all the branches. Where two give one property different schemas, it accepts either."""
    shapes: dict[str, list[Any]] = {}
    for branch in branches:
        for name, shape in branch.get("properties", {}).items():
            if shape not in shapes.setdefault(name, []):
                shapes[name].append(shape)
    return {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in shapes.items()}


def _choice_in_words(wanted: list[list[str]], always: list[str]) -> str:
    choices = [" and ".join(name for name in names if name not in always) for names in wanted]
    return f"Give one of: {'; '.join(dict.fromkeys(choices))}." if all(choices) else ""
