"""Converts a schema for OpenAI's strict mode.

There, an object allows no extra properties and requires all that it declares. An optional one becomes nullable instead.
"""

import re
from typing import Any

from skills_app.core.formats.subset import ANNOTATIONS, Conversion, DoesNotFit, annotations_of, item_of
from skills_app.core.schema.references import PREFIX
from skills_app.core.schema.walk import Schema, as_schema, nodes_of, types_of

MAX_LEVELS = 10

_ACCEPTED = (
    *ANNOTATIONS,
    *("type", "enum", "pattern", "format", "minItems", "maxItems", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)
_FORMATS = ("date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
# Lookarounds, Unicode classes and backreferences.
_UNSUPPORTED_REGEX = re.compile(r"\(\?<?[=!]|\\[pP1-9]")


def strict_schema(root: Schema) -> tuple[Schema, set[str]]:
    """The converted schema and the keywords left out. Raises DoesNotFit for a free-form object."""
    conversion = _Strict(root.get("$defs", {}))
    schema = conversion.convert(root, level=1)
    definitions = {
        name: conversion.convert(as_schema(shape), level=2) for name, shape in conversion.definitions.items()
    }
    if definitions:
        schema["$defs"] = definitions
    _check_size_limits(schema)
    return schema, conversion.lost


class _Strict(Conversion):
    def convert(self, node: Schema, level: int, choices: int = 0) -> Schema:
        if max(level, choices) > MAX_LEVELS:
            raise DoesNotFit
        if reference := _lone_reference(node):
            # Strict mode allows nothing beside a `$ref`.
            annotations = annotations_of(node)
            return {**annotations, "anyOf": [{"$ref": reference}]} if annotations else {"$ref": reference}
        node = self.simplified(node)
        if "anyOf" in node:
            branches = [self.convert(branch, level, choices + 1) for branch in node["anyOf"]]
            return {**node, "anyOf": branches}
        result = self.keeping(node, {key: node[key] for key in node if _accepts(key, node[key])})
        if "array" in types_of(node):
            result["items"] = self.convert(item_of(node), level + 1)
        if "object" in types_of(node):
            result |= self._closed(node, level)
        return result

    def _closed(self, node: Schema, level: int) -> Schema:
        declared = node.get("properties", {})
        admits_more = node.get("additionalProperties", not declared and level > 1) is not False
        required = node.get("required", [])
        if admits_more or "patternProperties" in node or not declared.keys() >= set(required):
            raise DoesNotFit
        properties = {}
        for name, shape in declared.items():
            converted = self.convert(as_schema(shape), level + 1)
            properties[name] = converted if name in required else _nullable(converted)
        everything = list(dict.fromkeys([*required, *properties]))
        return {"properties": properties, "required": everything, "additionalProperties": False}


def _lone_reference(node: Schema) -> str:
    """The node's `$ref` if the node adds no structure of its own, or else empty."""
    if node.keys() & {"properties", "anyOf", "oneOf", "items", "enum"}:
        return ""
    parts = node.get("allOf", [])
    if len(parts) == 1 and "$ref" not in node:
        return _lone_reference(as_schema(parts[0]))
    return "" if parts else str(node.get("$ref", ""))


def _accepts(keyword: str, value: Any) -> bool:
    if keyword == "format":
        return value in _FORMATS
    if keyword == "pattern":
        return not _UNSUPPORTED_REGEX.search(value)
    if keyword == "enum":
        return bool(value) and not any(isinstance(item, dict | list) for item in value)
    return keyword in _ACCEPTED


def _nullable(node: Schema) -> Schema:
    null = {"type": "null"}
    if "$ref" in node:
        return {"anyOf": [node, null]}
    if "anyOf" in node:
        return node if null in node["anyOf"] else {**node, "anyOf": [*node["anyOf"], null]}
    result = node if "null" in types_of(node) else {**node, "type": [*types_of(node), "null"]}
    if "enum" in node and None not in node["enum"]:
        result = {**result, "enum": [*node["enum"], None]}
    return result


def _check_size_limits(schema: Schema) -> None:
    """OpenAI's limits on the number of enum values, and on the total length of names and values."""
    nodes = list(nodes_of(schema))
    names = [name for node in nodes for name in node.get("properties", ())]
    names += [PREFIX + name for name in schema.get("$defs", ())]
    enums = [[str(value) for value in node["enum"]] for node in nodes if "enum" in node]
    lengths = [sum(map(len, values)) for values in enums]
    long_enum = any(len(v) > 250 and size > 15_000 for v, size in zip(enums, lengths, strict=True))
    if long_enum or sum(map(len, enums)) > 1000 or sum(map(len, names)) + sum(lengths) > 120_000:
        raise DoesNotFit
