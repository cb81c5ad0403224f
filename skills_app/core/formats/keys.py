"""Aliases for argument names that a provider refuses, and restoring the real names when the model calls."""

import hashlib
import re
from typing import Any

from skills_app.core.formats.merging import CHOICES
from skills_app.core.schema.references import target
from skills_app.core.schema.walk import Schema, as_schema, described, item_shapes, nodes_of, rewrite

ANTHROPIC_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
GEMINI_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")


def aliases(schema: Schema, whole: Schema) -> dict[str, str]:
    """An alias for each name that Gemini, the strictest provider, refuses. No alias is a real name in `whole`.

    Every provider gets the same alias for a name, because a call does not say which provider's format the model saw.
    """
    names = _property_names(schema)
    refused = sorted(name for name in names if not GEMINI_KEY.fullmatch(name))
    taken = names | _property_names(whole) if refused else names
    chosen = {}
    for name in refused:
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
        alias = stem = stem if stem[:1].isalpha() else f"field_{stem}".rstrip("_")
        salt = name
        while alias in taken or alias == "field" or len(alias) > 64:
            salt = hashlib.sha256(salt.encode(errors="replace")).hexdigest()
            alias = f"{stem[:57]}_{salt[:6]}"
        taken.add(alias)
        chosen[name] = alias
    return chosen


def renamed(schema: Schema, alias_of: dict[str, str]) -> Schema:
    def rename(node: Schema) -> Schema:
        if "properties" in node:
            node["properties"] = {
                alias_of.get(name, name): (described(as_schema(shape), f"({name})") if name in alias_of else shape)
                for name, shape in node["properties"].items()
            }
        if "required" in node:
            node["required"] = [alias_of.get(name, name) for name in node["required"]]
        return node

    return as_schema(rewrite(schema, rename)) if alias_of else schema


def restored(value: Any, shapes: list[Any], definitions: Schema, real: dict[str, str]) -> Any:
    """The value with its real names. Only declared properties are renamed, never the keys of a free-form object."""
    if not shapes or not isinstance(value, dict | list):
        return value
    nodes = _applicable_schemas(shapes, definitions)
    if isinstance(value, list):
        items = [shape for node in nodes for shape in item_shapes(node)]
        return [restored(item, items, definitions, real) for item in value]
    declared = [node["properties"] for node in nodes if "properties" in node]
    others = [node["additionalProperties"] for node in nodes if "additionalProperties" in node]
    result = {}
    for key, item in value.items():
        name = real.get(key, key)
        if name in value or not any(name in properties for properties in declared):
            name = key
        inner = [properties[name] for properties in declared if name in properties]
        result[name] = restored(item, inner or others, definitions, real)
    return result


def _property_names(schema: Schema) -> set[str]:
    return {name for node in nodes_of(schema) for name in node.get("properties", ())}


def _applicable_schemas(shapes: list[Any], definitions: Schema) -> list[Schema]:
    """Every schema that may describe the same value as one of `shapes`."""
    found: dict[int, Schema] = {}
    waiting = list(shapes)
    for node in waiting:
        if not isinstance(node, dict) or id(node) in found:
            continue
        found[id(node)] = node
        waiting.extend(part for keyword in ("allOf", *CHOICES) for part in node.get(keyword, []))
        waiting.extend(node[keyword] for keyword in ("then", "else") if keyword in node)
        if "$ref" in node:
            waiting.append(target(node, definitions))
    return list(found.values())
