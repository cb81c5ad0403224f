"""Converts a schema to Gemini's subset of OpenAPI 3.0: one type for each schema, only string enums, and no `$ref`."""

import math
from dataclasses import dataclass
from typing import Any

from skills_app.core.formats.merging import intersection
from skills_app.core.formats.subset import ANNOTATIONS, Conversion, DoesNotFit, annotations_of, item_of
from skills_app.core.schema.walk import Schema, as_schema, described, types_of, without

# Each `$ref` has to be replaced by its target, which can make a small schema huge. If the result is too large, the
# conversion starts again with the next smaller limit on depth.
_DEPTHS = (24, 12, 8, 6, 4, 3, 2, 1)
_MAX_EXPANSIONS = 300
_NULL = {"type": "null"}
_ACCEPTED = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": ("format", "minimum", "maximum"),
    "number": ("format", "minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}


def gemini_schema(root: Schema) -> tuple[Schema, set[str]]:
    """The converted schema and the keywords left out."""
    for depth in _DEPTHS:
        conversion = _Gemini(root.get("$defs", {}))
        try:
            return conversion.convert(root, depth, frozenset()), conversion.lost
        except DoesNotFit:
            continue
    return {"type": "object", "properties": {}}, {"properties"}


@dataclass
class _Gemini(Conversion):
    expansions: int = 0

    def convert(self, node: Schema, depth: int, within: frozenset[str]) -> Schema:
        """`depth` is how many more levels may be written out. `within` are the references expanded on the way here."""
        merged: set[str] = set()
        node = self.simplified(intersection(node, self.definitions, merged))
        if merged & within:  # The schema is recursive, so stop at this level.
            depth = min(depth, 0)
        if depth > 1 and merged:
            self.expansions += 1
            if self.expansions > _MAX_EXPANSIONS:
                raise DoesNotFit
        within |= merged
        if "anyOf" in node:
            if depth < 0 and merged:
                self.lost.add("$ref")
                return {**annotations_of(node), "type": "object"}
            branches = [
                _NULL if branch.get("type") == "null" else self.convert(branch, depth - 1, within)
                for branch in node["anyOf"]
            ]
        else:
            typed = [{**node, "type": name} for name in types_of(node)]
            if len(typed) == 1 and node["type"] != "null":
                return self._typed(typed[0], depth, within)
            branches = [self._typed(without(each, *ANNOTATIONS), depth, within) for each in typed]
        return _one_of(branches, annotations_of(node))

    def _typed(self, node: Schema, depth: int, within: frozenset[str]) -> Schema:
        kind = node["type"]
        if kind == "null":
            return _NULL
        node = _inclusive(node)
        if "enum" in node:
            node = {**node, "enum": [value for value in node["enum"] if value is not None]}
        result = self.keeping(node, {key: node[key] for key in node if _accepts(key, node)})
        if kind == "array":
            # The depth limit also ends an array whose items are that same array.
            item = item_of(node) if depth >= -1 else {"type": "string"}
            result["items"] = self.convert(item, depth - 1, within)
        if kind == "object" and "properties" in node:
            result |= self._fields(node, depth, within)
        return result

    def _fields(self, node: Schema, depth: int, within: frozenset[str]) -> Schema:
        if depth <= 0:
            self.lost.add("$ref")
            return described(annotations_of(node), f"(fields: {', '.join(node['properties'])})")
        properties = {
            name: self.convert(as_schema(shape), depth - 1, within) for name, shape in node["properties"].items()
        }
        if "required" not in node:
            return {"properties": properties}
        required = [name for name in node["required"] if name in properties]
        return {"properties": properties, "required": required}


def _accepts(keyword: str, node: Schema) -> bool:
    if keyword == "enum":
        values = node["enum"]
        named = all(isinstance(value, str) and value for value in values)
        return node["type"] == "string" and bool(values) and named
    return keyword in (*ANNOTATIONS, "type", "default", *_ACCEPTED.get(node["type"], ()))


def _inclusive(node: Schema) -> Schema:
    """Gemini has no exclusive bounds. For an integer, "more than 0" can be written as "at least 1"."""
    result = dict(node)
    if node["type"] == "integer" and "exclusiveMinimum" in node:
        least = math.floor(result.pop("exclusiveMinimum")) + 1
        result["minimum"] = max(least, node.get("minimum", least))
    if node["type"] == "integer" and "exclusiveMaximum" in node:
        most = math.ceil(result.pop("exclusiveMaximum")) - 1
        result["maximum"] = min(most, node.get("maximum", most))
    return result


def _one_of(branches: list[Schema], annotations: Schema) -> Schema:
    """Joins the alternatives. Gemini has no null type, so a null alternative becomes `nullable`."""
    real: list[Any] = []
    for branch in branches:
        if branch is not _NULL and branch not in real:
            real.append(branch)
    nullable = {"nullable": True} if _NULL in branches else {}
    if len(real) > 1:
        return {**annotations, "anyOf": real, **nullable}
    only = real[0] if real else {"type": "string"}
    remark = only.get("description", "") if "description" in annotations else ""
    return described({**only, **annotations, **nullable}, remark)
